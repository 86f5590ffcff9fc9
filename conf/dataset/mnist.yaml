_target_: umauc_lightning.simulation.idx.load
folder: MNIST/raw
url: # tried in this order
  - https://ossci-datasets.s3.amazonaws.com/mnist/
  - http://yann.lecun.com/exdb/mnist/
md5:
  x_train: f68b3c2dcbeaaa9fbdd348bbdeb94873
  y_train: d53e105ee54ea40749a09fcbcd1e9432
  x_test: 9fb629c4189551a2d022fa330f9573f3
  y_test: ec29112dd5afa0611ce80d1b7f02629c
