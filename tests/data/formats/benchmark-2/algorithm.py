def train(run):
    run.log(run.budget, "thrifty")
