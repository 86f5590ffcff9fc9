# For the analyst's learners, which bring their own network.
name: the_learners
