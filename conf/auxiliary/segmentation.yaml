# @package _global_
auxiliary: segmentation
auxiliary_task:
  _target_: surgsafe.rsd.auxiliary.Segments
  segmenter: {_need_: segmentation}
teacher_run: ${segmentation_run}
label_runs: {segmentation: "${segmentation_run}"}
