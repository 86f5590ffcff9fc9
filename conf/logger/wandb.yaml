# A W&B run for each of ours, with its config, curves, ROC plot and scores by bag. No code or model is uploaded.
name: wandb
project: ${oc.env:WANDB_PROJECT,umauc}
entity: null # by default, your own
group: null # by default, the sweep
offline: false # with no key or no network it logs offline anyway, and says how to upload later
