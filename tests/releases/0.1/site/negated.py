def adapt(outputs, options):
    return {"scores": -outputs["scores"]}
