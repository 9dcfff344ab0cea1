"""CAML's equations as printed, on a fast model's parameters: its oracle and its speed baseline.

Histories are copied for each example, both co-attention matrices are built, the factorisation
machine sums over pairs, and the decoder runs padded, with one softmax over the whole vocabulary.
"""

import torch
from torch.nn.functional import gumbel_softmax, one_hot, pad

from whyrec.models.caml.model import Caml, CamlConfig, Selection
from whyrec.models.data.tokens import END

FULL_SOFTMAX = {"head_words": CamlConfig.PAPER["head_words"]}
ABSENT = -1e4


class LiteralCaml(Caml):
    def select(self, batch, own=None):
        history = self.histories(batch, own)
        d_u, d_v = self.word(self.histories.words[history]).sum(3)
        rows, e_u, e_v, reviews, concepts = torch.arange(len(batch)), [], [], [], []
        for pointer in range(self.config.pointers):
            phi = affinity(self.review_attention, pointer, d_u, d_v)  # Eq. 1
            real_u, real_v = history != 0
            phi = phi.masked_fill(~(real_u[:, :, None] & real_v[:, None]), ABSENT)
            z_u = self.gumbel(phi.amax(2) + ABSENT * ~real_u)  # Eq. 2
            z_v = self.gumbel(phi.amax(1) + ABSENT * ~real_v)
            e_u.append(torch.einsum("bi,bid->bd", z_u, d_u))  # Eq. 5
            e_v.append(torch.einsum("bj,bjd->bd", z_v, d_v))
            chosen = [history[0, rows, z_u.argmax(1)], history[1, rows, z_v.argmax(1)]]

            ids_u, ids_v = self.histories.bags[torch.stack(chosen)].long()
            c_u, c_v, real_u, real_v = self.word(ids_u), self.word(ids_v), ids_u != 0, ids_v != 0
            psi = affinity(self.concept_attention, pointer, c_u, c_v)  # Eq. 6
            psi = psi * real_u[:, :, None] * real_v[:, None]
            alpha = psi.sum(2) / real_v.sum(1, keepdim=True).clamp(min=1)  # Eq. 7
            beta = psi.sum(1) / real_u.sum(1, keepdim=True).clamp(min=1)
            z_u = self.gumbel(alpha.masked_fill(~real_u, ABSENT))
            z_v = self.gumbel(beta.masked_fill(~real_v, ABSENT))
            e_u.append(torch.einsum("bi,bid->bd", z_u, c_u))  # Eq. 8
            e_v.append(torch.einsum("bj,bjd->bd", z_v, c_v))
            reviews.append(torch.stack(chosen))
            concepts.append(torch.stack([ids_u[rows, z_u.argmax(1)], ids_v[rows, z_v.argmax(1)]]))
        mean_u = self.aggregate(torch.cat(e_u, 1)).relu()  # Eq. 9
        mean_v = self.aggregate(torch.cat(e_v, 1)).relu()  # Eq. 10
        x = torch.cat([mean_u, self.user(batch.user), mean_v, self.item(batch.item)], 1)
        chosen = torch.stack(reviews, 2), torch.stack(concepts, 2)
        return Selection(self.dropout(x), *chosen, self.uses(history))

    def gumbel(self, scores):
        """Eq. 3 and 4."""
        if self.training:
            return gumbel_softmax(scores, tau=0.5, hard=True)
        q = (scores / 0.5).softmax(1)
        return one_hot(scores.argmax(1), scores.shape[1]) + (q - q.detach())

    def rating(self, batch, selection):
        x, m = selection.x, self.fm.factors
        pairs = ((x @ (m @ m.T).triu(1)) * x).sum(1)
        return self.stars(
            batch, self.fm.linear(x)[:, 0] + pairs + self.matched(selection.uses)
        )  # Eq. 11

    def read(self, condition, sentences, concepts):
        decoder, truth = self.writer.decoder, sentences.padded().long()
        s_0, guide = decoder.start(condition)  # Eq. 13
        previous = self.word(pad(truth[:, :-1], (1, 0), value=END))
        s = decoder.gru(previous.transpose(0, 1), s_0[None])[0].transpose(0, 1)  # Eq. 14
        log_o = decoder.softmax.head(decoder.dropout(s + guide[:, None])).log_softmax(2)  # Eq. 15
        real = truth != 0
        likelihood = -(log_o.gather(2, truth[..., None])[..., 0] * real).sum()  # Eq. 17

        chosen = concepts.sort(1).values
        tau = chosen != pad(chosen[:, :-1], (1, 0))
        surprise = -log_o.gather(2, chosen[:, None].expand(-1, truth.shape[1], -1)) * tau[:, None]
        if self.config.printed_concept_loss:
            relevance = (surprise.amax(2) * real).sum()  # Eq. 16
        else:
            relevance = surprise.masked_fill(~real[..., None], 1e4).amin(1).sum()
        return likelihood, relevance


def affinity(attention, pointer, user, item):
    weight = attention.weight[pointer % len(attention.weight)]
    return attention.transform(user) @ weight @ attention.transform(item).transpose(1, 2)
