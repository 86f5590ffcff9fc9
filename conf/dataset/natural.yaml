# One of ten real tables. See conf/experiment/natural_tables.yaml for their names.
_target_: umauc_lightning.research.adapter.tables.natural
name: ${dataset.table}
table: adult_by_occupation
group: group
split_seed: null # as for dataset=table
