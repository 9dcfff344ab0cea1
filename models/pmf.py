"""PMF: probabilistic matrix factorisation (Mnih and Salakhutdinov, 2008), at its mode."""

from collections.abc import Iterator

from whyrec.models.als import Cells
from whyrec.models.data import Dataset
from whyrec.models.factors import FactorModel


class Pmf(FactorModel):
    def sweeps(self, data: Dataset, by_user: Cells, by_item: Cells) -> Iterator[None]:
        while True:
            self.user = self.ridge(by_user, self.user, self.item, self.prior)
            self.item = self.ridge(by_item, self.item, self.user, self.prior)
            yield
