"""PMF: probabilistic matrix factorisation (Mnih and Salakhutdinov, 2008), at its mode."""

from collections.abc import Iterator

from whyrec.models.data.dataset import Dataset
from whyrec.models.nn.factor_model import FactorModel
from whyrec.models.training.als import Cells


class Pmf(FactorModel):
    def sweeps(self, data: Dataset, by_user: Cells, by_item: Cells) -> Iterator[None]:
        while True:
            self.user = self.ridge(by_user, self.user, self.item, self.prior)
            self.item = self.ridge(by_item, self.item, self.user, self.prior)
            yield
