#include "ops/edit-logits.h"

#include "cpu/kernels.h"

namespace luce::cpu {

void edit_logits(ggml_tensor * node, int thread, int threads, void *) {
  const EditLogits op(node);
  for (int index = thread; index < op.rows; index += threads) {
    const EditLogits::Row row = op.row(index);
    bool found = false;
    for (int i = 0; i < row.header.edits; i++) found |= row.apply(i);
    if (row.last >= 0 && !found && op.has_room_for_last(row)) row.apply_last();
    for (int token = 0; row.mask && token < op.vocabulary; token++) row.apply_mask(token);
  }
}

}  // namespace luce::cpu
