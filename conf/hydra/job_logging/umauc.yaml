version: 1
disable_existing_loggers: false
formatters:
  plain:
    format: "%(message)s"
handlers:
  console:
    class: logging.StreamHandler
    formatter: plain
    stream: ext://sys.stdout
loggers:
  umauc_lightning:
    level: INFO
    handlers: [console]
    propagate: false
root:
  level: WARNING
