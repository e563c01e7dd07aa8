"""Writes reference.jsonl: what Python's `transformers` scores with tiny models of each supported architecture.

The weights follow from their names, so the file holds only their shapes. src/model/tests.rs makes the same ones.
"""

import json
import zlib
from pathlib import Path

import torch
import transformers

IDS = [(7 * index + index * index // 3) % 27 + 3 for index in range(37)]
SIZES = dict(vocab_size=30, hidden_size=12, num_attention_heads=2, intermediate_size=20, num_hidden_layers=2, max_position_embeddings=48)
RELATIVE = dict(relative_attention=True, position_buckets=8, pos_att_type=["p2c", "c2p"], position_biased_input=False, norm_rel_ebd="layer_norm", share_att_key=True, pooler_hidden_size=12)
MODERN = dict(num_hidden_layers=4, local_attention=8, pad_token_id=0, bos_token_id=1, eos_token_id=2, cls_token_id=1, sep_token_id=2)
MODELS = [
    ("bert", SIZES),
    ("distilbert", dict(vocab_size=30, dim=12, n_heads=2, hidden_dim=20, n_layers=2, max_position_embeddings=48)),
    ("roberta", SIZES | dict(type_vocab_size=1, layer_norm_eps=1e-5, problem_type="multi_label_classification")),
    ("xlm-roberta", SIZES | dict(hidden_act="gelu_new")),
    ("deberta-v2", SIZES | RELATIVE),  # v3
    ("deberta-v2", SIZES | RELATIVE | dict(conv_kernel_size=3, conv_act="gelu", num_hidden_layers=3)),
    ("modernbert", SIZES | MODERN),
    ("modernbert", SIZES | MODERN | dict(classifier_pooling="mean", classifier_bias=True, global_attn_every_n_layers=2)),
]


def weight(name, shape):
    state, values = zlib.crc32(name.encode()), []
    for _ in range(shape.numel()):
        state = (state * 1664525 + 1013904223) % 2**32
        values.append((state >> 16) / 65536 - 0.5)
    return torch.tensor(values).reshape(shape) + name.lower().endswith("norm.weight")


with open(Path(__file__).with_suffix(".jsonl"), "w") as file:
    for model_type, settings in MODELS:
        for auto in (transformers.AutoModelForTokenClassification, transformers.AutoModelForSequenceClassification):
            config = transformers.AutoConfig.for_model(model_type, num_labels=3, **settings)
            model = auto.from_config(config).eval()
            config.architectures = [type(model).__name__]
            shapes = {name: tensor.shape for name, tensor in model.state_dict().items()}
            model.load_state_dict({name: weight(name, shape) for name, shape in shapes.items()})
            logits = model(torch.tensor([IDS])).logits[0]
            is_multi_label = logits.dim() == 1 and config.problem_type == "multi_label_classification"
            scores = logits.sigmoid() if is_multi_label else logits.softmax(-1)
            case = dict(config=json.loads(config.to_json_string()), shapes=shapes, ids=IDS, scores=[round(it, 6) for it in scores.flatten().tolist()])
            print(json.dumps(case, separators=(",", ":")), file=file)
