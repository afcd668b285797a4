#include "ops/edit-logits.h"

#include "cpu/kernels.h"

namespace luce::cpu {

void edit_logits(ggml_tensor * node, int thread, int threads, void *) {
  const EditLogits op(node);
  // In an exact node, a row with this many edits takes no new one for its last token, as the host would not. Else zero.
  const int most_edits = call_of(node).params[1];
  for (int index = thread; index < op.rows; index += threads) {
    const EditLogits::Row row = op.row(index);
    bool found = false;
    for (int i = 0; i < row.header.edits; i++) found |= row.apply(i);
    const bool is_full = most_edits && row.header.edits >= most_edits;
    if (row.last >= 0 && !found && !is_full) row.apply_last();
    for (int token = 0; row.mask && token < op.vocabulary; token++) row.apply_mask(token);
  }
}

}  // namespace luce::cpu
