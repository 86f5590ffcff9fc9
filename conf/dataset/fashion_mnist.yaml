_target_: umauc_lightning.simulation.idx.load
folder: FashionMNIST/raw
url: # tried in this order
  - http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/
  - https://dataset.bj.bcebos.com/fashion_mnist/ # PaddlePaddle's copy
md5:
  x_train: 8d4fb7e6c68d591d4c3dfef9ec88bf0d
  y_train: 25c81989df183df01b3e8a0aad5dffbe
  x_test: bef4ecab320f06d8554ea6380940ec79
  y_test: bb300cfdad3c16e7a12a480ee83cd310
