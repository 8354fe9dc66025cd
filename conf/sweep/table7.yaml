# @package _global_
defaults:
  - override /experiment: lg_cvs

hydra:
  sweeper:
    params: {seed: "0,1,2"}

table:
  name: table7
  title: How edges are built (LG-CVS paper, Table 7)
  compare_with: graph.propose_edges=true graph_loss.relation_weight=0.25
  columns:
    - {label: CVS mAP, set: experiment=lg_cvs}
  rows:
    - {label: Neither, set: graph.propose_edges=false graph_loss.relation_weight=0, published: ["60.1"]}
    - {label: Edge proposal, set: graph.propose_edges=true graph_loss.relation_weight=0, published: [61.5 or 62.1]}
    - {label: Edge loss, set: graph.propose_edges=false graph_loss.relation_weight=0.25, published: [61.5 or 62.1]}
    - {label: Both, set: graph.propose_edges=true graph_loss.relation_weight=0.25, published: ["63.6"]}
  notes:
    - We could not tell which of 61.5 and 62.1 belongs to which row.
