"""NMF: matrix factorisation with no negative factor (Lee and Seung, 2001), by projected ALS."""

from collections.abc import Iterator

from whyrec.models.data.dataset import Dataset
from whyrec.models.nn.factor_model import FactorModel
from whyrec.models.training.als import Cells


class Nmf(FactorModel):
    shift = 1.0  # such a product is never negative, so it could otherwise only raise a rating

    def sweeps(self, data: Dataset, by_user: Cells, by_item: Cells) -> Iterator[None]:
        while True:
            self.user = self.ridge(by_user, self.user, self.item, self.prior).relu_()
            self.item = self.ridge(by_item, self.item, self.user, self.prior).relu_()
            yield
