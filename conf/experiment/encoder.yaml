# @package _global_
experiment: encoder
run: ${cvs_run}
method_run: ${if:${fine_tune},${stage2_run},${probe_run}}
data:
  size: ${network.encoder_size}
soft_labels: true
balanced: false

model:
  _target_: surgsafe.cvs.encoder_cvs.EncoderCVS
  backbone: ${encoder}
  peaks: ${network.encoder_peaks}

stage2_run:
  data: "${merge:${data},{labels:cvs,batch_size:${batch_size.encoder}}}"
  task: {schedule: "${encoder_training}"}

probe_run:
  about: "${merge:${stage2_run.about},{head:probe}}"
  needs: {}
  data: ${merge:${data},${windows}}
  task: "${merge:${head_task},{model:${model}}}"
