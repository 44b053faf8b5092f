"""ResNet checkpoints: the index, the config and the tensors' bytes."""

import json
import math
import sys
from pathlib import Path

from helpers import noise
from protobuf_text import field
from test_safetensors import ResNet

for layer_type in ("basic", "bottleneck"):
    config = {"model_type": "resnet", "depths": [2, 1], "num_channels": 3, "layer_type": layer_type}
    # All tensors share the same bytes.
    index = {
        name: {"dtype": "F32", "shape": array.shape, "data_offsets": [0, array.nbytes]}
        for name, array in ResNet(config).weights.items()
    }
    data = noise(max(math.prod(entry["shape"]) for entry in index.values())).tobytes()
    parts = json.dumps(index).replace("}, ", "},\n"), json.dumps(config, indent=0), data
    Path(sys.argv[1], layer_type).write_bytes(b"".join(map(field, (1, 2, 3), parts)))
