// llama-logits MODEL OUTPUT: llama.cpp's logits on the CPU, with its default settings.
// Each line of the input is a prompt's length, a count of tokens, and the tokens. The prompt is one batch and each
// later token its own; the logits after each batch go to OUTPUT as F32.
#include <fstream>
#include <iostream>
#include <vector>

#include "llama.h"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  ggml_backend_load_all_from_path(LIBRARY_FOLDER);
  auto model_params = llama_model_default_params();
  model_params.n_gpu_layers = 0;
  llama_model* model = llama_model_load_from_file(argv[1], model_params);
  if (!model) return 1;
  auto params = llama_context_default_params();
  params.n_threads = params.n_threads_batch = 1;
  params.op_offload = false;
  llama_context* context = llama_init_from_model(model, params);
  if (!context) return 1;
  const size_t row_bytes = sizeof(float) * llama_vocab_n_tokens(llama_model_get_vocab(model));

  std::ofstream output(argv[2], std::ios::binary);
  for (int prompt, count; std::cin >> prompt >> count;) {
    std::vector<llama_token> tokens(count);
    for (auto& token : tokens) std::cin >> token;
    llama_memory_clear(llama_get_memory(context), true);
    for (int from = 0, to = prompt; to <= count; from = to++) {
      if (llama_decode(context, llama_batch_get_one(&tokens[from], to - from)) != 0) return 1;
      output.write(reinterpret_cast<const char*>(llama_get_logits_ith(context, -1)), row_bytes);
    }
  }
  llama_free(context);
  llama_model_free(model);
}
