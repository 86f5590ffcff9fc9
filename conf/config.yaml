# Later entries win: a data set picks its backbone, and a method its epochs, augmentation and selection rule.
defaults:
  - _self_
  - backbone: mlp
  - augment: none
  - selection: final
  - dataset: digits
  - prior: uniform
  - imbalance: none
  - method: umauc
  - callbacks: null
  - logger: csv
  - launcher: serial
  - optional search: ${method}
  - tune: null
  - experiment: null
  - override hydra/sweeper: umauc
  - override hydra/job_logging: umauc

multiclass: false # true learns every class of the data set, and not its positives against the rest
m: 10 # bags
n: null # rows over all the bags; by default, as many as there are training samples
bag_size: null # rows in each bag, which sets m
swaps: 0 # pairs of bags put in the wrong order, by swapping neighbours
score_on: test # or `validation`, for tuning: a tenth of the training samples, kept out of the bags

seed: 0 # with the data's settings, it alone decides the bags
epochs: 150
batch_size: 256
average: 0 # average the weights over about this many epochs; 0 is off

accelerator: auto # auto, cpu or cuda
devices: 1 # more trains by DDP
precision: float32 # or bf16
compile: false # torch.compile
threads: null # on the CPU; by default, torch's choice
workers: null # processes that read image files or a Dataset
progress: true

ckpt_path: null # another run's last.ckpt, to go on from in a new run; `epochs` counts its epochs too
trainer: # Lightning's Trainer arguments. Add any other with +trainer.NAME=VALUE.
  max_epochs: null # the same as `epochs`
  accelerator: null # the same as `accelerator`
  devices: null # the same as `devices`
  precision: null # the same as `precision`
  max_steps: null
  max_time: null
  fast_dev_run: null
  limit_train_batches: null
  gradient_clip_val: null
  gradient_clip_algorithm: null
  accumulate_grad_batches: null
  num_nodes: null
  sync_batchnorm: null
  deterministic: null
  detect_anomaly: null
  profiler: null

data_dir: ${oc.env:UMAUC_DATA_DIR,${umauc.cache_dir:}} # laid out as torchvision's, and may be read-only
mirror: ${oc.env:UMAUC_MIRROR,null} # a base URL laid out like data_dir, in place of every dataset.url
download_timeout: 30 # seconds to wait for a connection, or for the next bytes
output_dir: runs # each run has a folder here, named from its settings, its data and any code of your own
skip_runs_in: null # a runs.csv, whose runs a sweep need not repeat
tuned: # Tuning sets these, so that a run's record says how its settings were chosen.
  rule: null
  trials: null

# Each choice is named after its YAML file, so a user's own needs no more than a `_target_`.
dataset:
  name: ${hydra:runtime.choices.dataset}
  file: null # an .npz with x_train, y_train, x_test and y_test, in place of the download; or the table
  positives: odd # or a list of class ids, or of an image_folder's names
prior:
  name: ${hydra:runtime.choices.prior}
imbalance:
  name: ${hydra:runtime.choices.imbalance}
method:
  name: ${hydra:runtime.choices.method}
backbone:
  name: ${hydra:runtime.choices.backbone}

hydra:
  job:
    name: train
    chdir: false
  output_subdir: null
  run:
    dir: . # A run makes its own folder in output_dir.
  sweep:
    dir: ${output_dir}/.sweeps/${now:%Y-%m-%d_%H-%M-%S_%f}
