"""Makes the shipped word vectors that search and grouping use: `python -m tagger.meanings`."""

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn.functional import normalize
from tqdm import tqdm
from transformers import AutoModel, AutoTokenizer

from whyrec.jobs.text.meanings import SHIPPED
from whyrec.jobs.text.mentions import shipped

ENCODER = "sentence-transformers/all-mpnet-base-v2"
WIDTH = 128
BATCH = 256


@torch.inference_mode()
def read_alone(words: list[str]) -> Tensor:
    """Words of equally many pieces go together, so that nothing is padded."""
    tokenizer, encoder = AutoTokenizer.from_pretrained(ENCODER), AutoModel.from_pretrained(ENCODER)
    pieces = tokenizer(words)["input_ids"]
    sizes = torch.tensor(list(map(len, pieces)))
    batches = [rows for n in sizes.unique() for rows in (sizes == n).nonzero()[:, 0].split(BATCH)]
    vectors = torch.empty(len(words), encoder.config.hidden_size)
    for rows in tqdm(batches, mininterval=10):
        vectors[rows] = encoder(torch.tensor([pieces[row] for row in rows]))[0].mean(1)
    return normalize(vectors)


def main() -> None:
    words = [word for word in shipped().lexicon.entries if word.isalpha()]
    vectors = read_alone(words)
    vectors = vectors - vectors.mean(0)
    common = vectors[: len(words) // 3]  # The lexicon starts with the words that reviews use.
    vectors = vectors @ torch.linalg.eigh(common.T @ common).eigenvectors[:, -WIDTH:]
    tensors = {
        "words": torch.tensor(list("\n".join(words).encode()), dtype=torch.uint8),
        "vectors": (127 * normalize(vectors, torch.inf)).round().to(torch.int8),
    }
    save_file(tensors, SHIPPED)


if __name__ == "__main__":
    main()
