_target_: umauc_lightning.simulation.idx.load
folder: KMNIST/raw
url: # tried in this order
  - http://codh.rois.ac.jp/kmnist/dataset/kmnist/
  - https://web.archive.org/web/2024id_/http://codh.rois.ac.jp/kmnist/dataset/kmnist/ # the Internet Archive's nearest copy
md5:
  x_train: bdb82020997e1d708af4cf47b453dcf7
  y_train: e144d726b3acfaa3e44228e80efcd344
  x_test: 5c965bf0a639b31b8f53240b1b52f4d7
  y_test: 7320c461ea6c1c855c0b718fb2a4b134
