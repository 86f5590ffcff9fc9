# @package _global_
# The analyst's learners and the methods on ten real tables, in their natural groups: 210 runs.
defaults:
  - override /dataset: natural # so that the command line can name one table

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: natural
      dataset.table: >-
        vote_by_state,income_by_occupation,chemistry_by_school,maths_by_school,search_by_neighbourhood,
        injury_by_area,insurance_by_commune,delay_by_route,adult_by_occupation,bank_by_job
      seed: 0,1,2
      epochs: 10
      method: auto,additive,group_regression,umauc,umauc_plus,um_ssc_star,supervised
