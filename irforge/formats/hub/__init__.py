"""A transformers or timm model, as the Hugging Face Hub has it: a folder of configs and safetensors."""

from irforge.base.errors import TaskError
from irforge.formats import pytorch
from irforge.formats.hub import repositories
from irforge.rules.context import Context
from irforge.rules.files import checked
from irforge.rules.products import Source
from irforge.spec.manifest.model import Model


def gather(ctx: Context, model: Model) -> Source:
    path = ctx.locate(model.sources["hf_model"], "hf_model")
    folder = path.parent if path.is_file() else path
    if not ctx.exists(folder):
        advice = 'For a repository on the Hub, write { url = "hf://owner/repo" }.'
        raise TaskError(f"{ctx.label(folder)} does not exist. {advice}", key="hf_model")
    names = ctx.siblings(folder / "config.json")
    names += [f"{name}/config.json" for name in names if ctx.exists(folder / name / "config.json")]
    wanted = repositories.needed(names, ctx.label(folder))
    files = {f"hub/{name}": checked(ctx, folder / name, "hf_model").file for name in wanted}
    return pytorch.source(files, {"framework": "pytorch", "format": "hub", "path": "hub"})
