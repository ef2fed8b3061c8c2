import json
from pathlib import Path

import timm
import torch
import transformers
from torch import nn

torch.manual_seed(0)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(inplace=True), nn.Conv2d(8, 8, 3, 2))
        self.head = nn.Linear(8, 5)
        self.body[1].running_mean.normal_()

    def forward(self, image):
        features = self.body(image)
        return {"scores": self.head(features.mean((2, 3)) * 8).softmax(1), "features": features}


class Pair(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.project = nn.Embedding(8, 6), nn.Linear(6, 6)

    def forward(self, ids, values, gain: float = 2.0):
        mixed = self.words(ids) + self.project(values) * gain
        mixed[:, 0] += 1
        return mixed, mixed.tanh().sum(1)


class OddTail(nn.Module):
    """OpenVINO has no rule for digamma."""

    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(3, 4, 3), nn.Conv2d(4, 4, 3)

    def forward(self, image):
        return torch.digamma(self.second(self.first(image).relu()).sigmoid() + 1) * 2


class Fixed(nn.Module):
    """Only pictures of one channel and 28 x 28 fit its last layer."""

    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(1, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(4 * 26 * 26, 3))

    def forward(self, x):
        return self.layers(x)


def export(name, model, *inputs, **options):
    torch.export.save(torch.export.export(model, inputs, **options), f"{name}.pt2")


net, picture = Net().eval(), torch.zeros(1, 3, 16, 16)
pair, both = Pair().eval(), (torch.zeros(1, 4, dtype=torch.int64), torch.zeros(1, 4, 6))
export("program", net, picture)
export("open", net, torch.zeros(1, 3, 24, 40), dynamic_shapes=[dict.fromkeys((2, 3), torch.export.Dim.AUTO)])
export("pair", pair, *both, 3.0)
export("training", Net(), picture)
export("odd-tail", OddTail().eval(), picture)
torch.jit.trace(net, picture, strict=False).save("traced.pt")
torch.jit.trace(Net(), picture, strict=False).save("traced-training.pt")
torch.jit.trace(pair, both).save("pair-traced.pt")
torch.jit.trace(OddTail().eval(), picture).save("odd-tail-traced.pt")
torch.jit.script(Fixed()).save("scripted.pt")
torch.save(net.state_dict(), "state.pth")
torch.save(net.state_dict(), "old-state.pth", _use_new_zipfile_serialization=False)
torch.save(net.body, "whole.pt")


class Echo(nn.Module):
    """It gives an input back, gives a result twice, and writes to another input."""

    def forward(self, pair, *, mask):
        kept = pair[0].relu() * mask
        return pair[1].add_(1), kept, kept, pair[0]


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(1, 4))

    def forward(self, x):
        return self.total.add_(x) * 2


class Difference(nn.Module):
    def forward(self, pair):
        return pair[0] - pair[1]


rows = (torch.zeros(1, 4), torch.zeros(1, 4))
torch.export.save(torch.export.export(Echo(), (rows,), {"mask": rows[0] > 0}), "echo.pt2")
export("counting", Counting(), rows[0])
export("bfloat", Fixed().bfloat16(), torch.zeros(1, 1, 28, 28).bfloat16())
torch.jit.trace(Fixed().bfloat16(), torch.zeros(1, 1, 28, 28).bfloat16()).save("bfloat-traced.pt")
torch.jit.script(Fixed().half()).save("half-scripted.pt")
torch.jit.script(Counting()).save("counting-scripted.pt")
torch.jit.script(nn.TransformerEncoderLayer(4, 2, 4)).save("branching.pt")
torch.jit.trace(Difference(), (rows,)).save("tuple.pt")

small = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
labels = {0: "tench, Tinca tinca", 1: "cat", 2: "dog"}
config = transformers.ViTConfig(**small, image_size=16, patch_size=8, id2label=labels, initializer_range=0.3)
transformers.ViTForImageClassification(config).save_pretrained("vit")
Path("vit/preprocessor_config.json").write_text(
    json.dumps(
        {"image_processor_type": "ViTImageProcessor", "size": 16, "image_mean": [0.5, 0.4, 0.3], "image_std": [0.2] * 3}
    )
)
config = transformers.BertConfig(**small, vocab_size=3000, max_position_embeddings=12, initializer_range=0.3)
transformers.BertModel(config).save_pretrained("sentences")
modules = [("", "Transformer"), ("1_Pooling", "Pooling"), ("2_Normalize", "Normalize")]
Path("sentences/modules.json").write_text(
    json.dumps([{"path": path, "type": f"sentence_transformers.models.{kind}"} for path, kind in modules])
)
Path("sentences/1_Pooling").mkdir()
Path("sentences/1_Pooling/config.json").write_text(
    '{"pooling_mode_mean_tokens": true, "pooling_mode_cls_token": false}'
)
config = transformers.GPT2Config(vocab_size=50, n_embd=16, n_layer=1, n_head=2, n_positions=8)
transformers.GPT2LMHeadModel(config).save_pretrained("causal", max_shard_size="10KB")
config = transformers.RobertaConfig(**small, vocab_size=50, max_position_embeddings=10, initializer_range=0.3)
transformers.RobertaForTokenClassification(config).save_pretrained("roberta")
backbone = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1], out_features=["stage1"])
parts = {f"{side}_{key}": 1 for side in ("encoder", "decoder") for key in ("layers", "attention_heads")}
config = transformers.DetrConfig(backbone_config=backbone, d_model=32, num_queries=5, image_size=16, **parts)
transformers.DetrForObjectDetection(config).save_pretrained("detr")
timm.models.save_for_hf(timm.create_model("test_convnext"), "timm", safe_serialization=True)
