name: wandb
project: ${oc.env:WANDB_PROJECT,umauc}
entity: null
group: null # by default, the sweep
offline: false
