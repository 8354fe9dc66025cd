_target_: hydra_plugins.surgsafe_plugins.launcher.GpuLauncher
gpus: null
