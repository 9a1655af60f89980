"""Times training steps in eager PyTorch, for `tocopo-train train --benchmark`.

Its arguments are a bundle, a folder of batches, how many of them make a step, and `--autocast` to time that as well.
"""

import json
import sys
import time
from pathlib import Path

import numpy
import torch
from eager import EDGE_GAIN, Eager
from torch import Tensor

Feed = dict[str, Tensor]


class Trainer(Eager):
    def __init__(self, bundle: Path) -> None:
        super().__init__(bundle)
        matrices: list[Tensor] = []
        others: list[Tensor] = []
        for name, weight in self.weights.items():
            if name.startswith(("encoder.", "decoder.", "output.")):
                is_table = name.endswith(("symbols", "positions", "tokens", "depths"))
                (matrices if weight.dim() == 2 and not is_table else others).append(weight.requires_grad_())
        self.optimizers = [torch.optim.Muon(matrices, lr=1e-4), torch.optim.AdamW(others, lr=1e-4, fused=True)]

    def along_edges(self, name: str, x: Tensor, feed: Feed, kind: str) -> Tensor:
        biases = (self.weights[f"{name}.edges"] * EDGE_GAIN).gather(0, feed[f"{kind}_slots"])
        return x.flatten().scatter_add(0, feed[f"{kind}_cells"], biases).view_as(x)

    def loss(self, feed: Feed) -> Tensor:
        memory, weights = self.encode(feed), self.weights
        y = memory.flatten(0, 1)[feed["step_nodes"]] @ weights["decoder.node"]
        y = y + weights["decoder.tokens"][feed["step_tokens"]] + weights["decoder.depths"][feed["step_depths"]]
        mask = feed["node_mask"].repeat(1, self.shape["heads"], y.shape[1], 1)
        for layer in range(self.shape["decoder_layers"]):
            y = self.attend(f"decoder.{layer}.attention", y, None, feed["step_mask"])
            name = f"decoder.{layer}.cross"
            y = self.attend(name, y, memory, self.along_edges(name, mask, feed, "cross"))
            y = self.feed_forward(f"decoder.{layer}.feed_forward", y)
        logits = self.along_edges("output", self.logits(y, memory, feed).float(), feed, "logit")
        return (torch.logsumexp(logits + feed["allowed"], -1) - torch.logsumexp(logits + feed["right"], -1)).sum()

    def step(self, batches: list[Feed], mixed: bool) -> float:
        total = 0.0
        for feed in batches:
            with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
                loss = self.loss(feed)
            loss.backward()
            total += loss.item()
        for optimizer in self.optimizers:
            optimizer.step()
            optimizer.zero_grad()
        return total


def main() -> None:
    bundle, folder, per_step = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
    batches = [
        {name: torch.from_numpy(array) for name, array in numpy.load(path).items()} for path in sorted(folder.iterdir())
    ]
    timings = []
    for mixed in (False, True) if "--autocast" in sys.argv[4:] else (False,):
        name = "PyTorch eager, autocast" if mixed else "PyTorch eager"
        trainer = Trainer(bundle)
        loss = trainer.step(batches[:per_step], mixed)
        start = time.perf_counter()
        for first in range(per_step, len(batches), per_step):
            trainer.step(batches[first : first + per_step], mixed)
        timings.append({"name": name, "seconds": time.perf_counter() - start, "loss": loss})
    print(json.dumps(timings))


if __name__ == "__main__":
    main()
