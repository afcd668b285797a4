// Penalties, bias and masks, applied to logits in place. `LogitEditor` in @luce/ggml writes and checks the table.
#pragma once

#include <cmath>

#include "ops/ops.h"

namespace luce {

struct EditLogits {
  // The table starts with one for each row. Offsets count its words; a mask at 0 is none.
  struct Header {
    int32_t first_edit, edits, mask;
    int32_t counts_last;  // the row's last token is not yet among the edits, since the host has not seen it
    float repetition, presence, frequency;
  };

  // No two of a row have the same token.
  struct Edit {
    uint32_t token : 24, repeated : 1, answered : 1;  // whether it is in the prompt or answer, and in the answer
    float shift;                                      // its bias, less its presence and frequency penalties
  };

  struct Row {
    Header header;
    const Edit * edits;
    const uint32_t * mask;
    float * logits;
    int last;  // -1 unless it counts

    // Gives whether this was the last token's edit.
    LUCE_SHARED bool apply(int index) const {
      const Edit edit = edits[index];
      const bool is_last = int(edit.token) == last;
      const float more = is_last ? header.frequency + (edit.answered ? 0 : header.presence) : 0;
      change(edit.token, edit.repeated || is_last, edit.shift - more);
      return is_last;
    }
    LUCE_SHARED void apply_last() const { change(last, true, -header.frequency - header.presence); }
    LUCE_SHARED void apply_mask(int token) const {
      if (!(mask[token / 32] >> token % 32 & 1)) logits[token] = -INFINITY;
    }

    LUCE_SHARED void change(int token, bool repeated, float shift) const {
      const float logit = logits[token];
      // An explicit fused product rounds alike wherever this is inlined.
      logits[token] = repeated && logit > 0 ? shift + logit / header.repetition : fmaf(logit, repeated ? header.repetition : 1, shift);
    }
  };

  Floats logits;
  const int32_t * table;
  const float * last_tokens;
  int vocabulary, rows;
  int most_edits;  // in an exact node, a row with this many takes no new one for its last token, as the host would not

  explicit EditLogits(const ggml_tensor * n)
      : logits(Floats::rows(n->src[0])), table(data_of<int32_t>(n->src[1])), last_tokens(data_of<float>(n->src[2])),
        vocabulary(n->src[0]->ne[0]), rows(n->src[0]->ne[1]), most_edits(call_of(n).params[1]) {}

  LUCE_SHARED bool has_room_for_last(const Row & row) const { return !most_edits || row.header.edits < most_edits; }

  LUCE_SHARED Row row(int index) const {
    const Header header = reinterpret_cast<const Header *>(table)[index];
    const float last = header.counts_last ? last_tokens[index] : -1;
    return {header, reinterpret_cast<const Edit *>(table + header.first_edit),
            header.mask ? reinterpret_cast<const uint32_t *>(table + header.mask) : nullptr, logits.at(index),
            last >= 0 && last < vocabulary ? int(last) : -1};
  }
};

}  // namespace luce
