"""A small transformer trained on the CPU. Needs torch."""

import sys

import torch

torch.manual_seed(0)
torch.set_num_threads(1)
layer = torch.nn.TransformerEncoderLayer(128, 4, 256, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 2)
optimizer = torch.optim.Adam(model.parameters())
for _ in range(int(sys.argv[1]) if len(sys.argv) > 1 else 60):
    loss = model(torch.randn(16, 64, 128)).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print(f"{loss.item():.4f}")
