# @package _global_
# One SLURM job a run. Fill in `slurm`, here or on the command line: slurm.partition=gpu slurm.account=lab
defaults:
  - override /hydra/launcher: submitit_slurm

slurm:
  partition: null # the cluster's default
  account: null
  gres: gpu:${devices} # null for CPU jobs
  cpus: 4 # for each device
  memory_gb: 8
  minutes: 240 # a job that needs longer is requeued, and resumes
  at_once: 64 # jobs of the array that run together

hydra:
  mode: MULTIRUN # or a single run would train on the login node
  launcher: # submitit's other keys go here too
    name: umauc
    partition: ${slurm.partition}
    account: ${slurm.account}
    gres: ${slurm.gres}
    nodes: ${umauc.or:${trainer.num_nodes},1}
    tasks_per_node: ${devices}
    cpus_per_task: ${slurm.cpus}
    mem_gb: ${slurm.memory_gb}
    timeout_min: ${slurm.minutes}
    array_parallelism: ${slurm.at_once}
    max_num_timeout: 20 # submitit's own default, 0, loses a job that times out
