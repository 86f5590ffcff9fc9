# dataset.positives names the positive classes' folders.
_target_: umauc_lightning.simulation.image_folder.load
root: null # holds a folder for each class; or train/ and test/, which each do
image_size: null # the side to crop and resize to; by default, 64 at most
