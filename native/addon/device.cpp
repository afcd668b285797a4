// Opening and closing a device, and the tensors stored on it.
#include "addon/device.h"

#include <dlfcn.h>

#include <algorithm>
#include <map>
#include <stdexcept>

#include "addon/cpu-variant.h"
#include "addon/guard.h"

namespace luce {
namespace {

// Null, or a list that ends with null.
ggml_backend_buffer_type_t * extra_buffer_types(ggml_backend_dev_t device) {
  const auto list = extension<ggml_backend_buffer_type_t *(ggml_backend_dev_t)>(device, "ggml_backend_dev_get_extra_bufts");
  return list ? list(device) : nullptr;
}

bool on_host(const TensorSpec & spec) { return spec.layout == Layout::host || spec.layout == Layout::mapped; }

ggml_context_ptr context_for(size_t tensors) {
  return ggml_context_ptr(ggml_init({tensors * ggml_tensor_overhead(), nullptr, true}));
}

ggml_tensor * product_with(ggml_context * context, ggml_tensor * matrix) {
  return ggml_mul_mat(context, matrix, ggml_new_tensor_2d(context, GGML_TYPE_F32, matrix->ne[0], 16));
}

ggml_tensor bytes_of(const ggml_tensor * whole, size_t offset, size_t size) {
  if (offset + size > ggml_nbytes(whole)) throw std::runtime_error("a copy reaches outside its tensor");
  ggml_tensor part = *whole;
  part.type = GGML_TYPE_I8;
  part.data = static_cast<char *>(whole->data) + offset;
  for (int i = 0; i < GGML_MAX_DIMS; i++) part.ne[i] = i ? 1 : size, part.nb[i] = i ? size : 1;
  return part;
}

}  // namespace

Device::Device(const std::string & name, int threads, const std::string & kernel_library, bool exact)
    : handle(ggml_backend_dev_by_name(name.c_str())), backend(handle, threads), threads(threads) {
  if (exact && ggml_backend_dev_type(handle) == GGML_BACKEND_DEVICE_TYPE_CPU) backend.use_dot_products();
  if (kernel_library.empty()) return;
  void * library = dlopen(kernel_library.c_str(), RTLD_NOW | RTLD_LOCAL);
  void * open = library ? dlsym(library, "luce_open_kernels") : nullptr;
  if (!open) throw std::runtime_error(std::string("Luce's kernels did not load: ") + dlerror());
  kernels.reset(reinterpret_cast<decltype(&luce_open_kernels)>(open)(backend.get()));
  if (!kernels) return;
  kernels->exact = exact;
  needs_missing_blas = reinterpret_cast<decltype(needs_missing_blas)>(dlsym(library, "luce_stock_needs_missing_blas"));
}

Device::~Device() {
  ggml_backend_synchronize(backend.get());
  programs.clear();
  streamer.reset();
  kernels.reset();
}

ggml_backend_buffer_type_t Device::host_memory() const {
  const auto locked = ggml_backend_dev_host_buffer_type(handle);
  return locked ? locked : ggml_backend_cpu_buffer_type();
}

ggml_backend_buffer_type_t Device::place(const TensorSpec & spec) const {
  if (on_host(spec)) return kernels ? ggml_backend_cpu_buffer_type() : host_memory();
  if (spec.layout == Layout::reordered) {
    for (ggml_backend_buffer_type_t * type = extra_buffer_types(handle); type && *type; type++) {
      const ggml_context_ptr context = context_for(3);
      const ggml_backend_buffer_ptr empty(ggml_backend_buft_alloc_buffer(*type, 0));
      ggml_tensor * matrix = ggml_new_tensor_2d(context.get(), spec.type, spec.columns, spec.rows);
      matrix->buffer = empty.get();
      if (ggml_backend_dev_supports_op(handle, product_with(context.get(), matrix))) return *type;
    }
  }
  return ggml_backend_dev_buffer_type(handle);
}

// Gives false if the driver refuses.
bool Device::allocate_locked(ggml_context * context, Store & store) {
  const size_t size = ggml_backend_alloc_ctx_tensors_from_buft_size(context, ggml_backend_cpu_buffer_type());
  void * memory = store.locked.emplace_back(kernels->allocate_locked(size)).get();
  if (!memory) return false;
  ggml_tallocr allocator = ggml_tallocr_new(store.buffers.emplace_back(ggml_backend_cpu_buffer_from_ptr(memory, size)).get());
  for (ggml_tensor * t = ggml_get_first_tensor(context); t; t = ggml_get_next_tensor(context, t)) ggml_tallocr_alloc(&allocator, t);
  return true;
}

void Device::allocate(int id, const std::vector<TensorSpec> & specs) {
  Store store;
  TensorsById made;
  const auto describe = [&](const std::vector<TensorSpec> & group) {
    ggml_context * context = store.contexts.emplace_back(context_for(2 * group.size())).get();
    for (const TensorSpec & s : group)
      guarded([&] {
        ggml_tensor * tensor = made[s.id] = ggml_new_tensor_4d(context, s.type, s.columns, s.rows, s.planes, s.volumes);
        if (s.layout == Layout::packed) tensor->extra = ggml_new_tensor_1d(context, GGML_TYPE_F16, ggml_nrows(tensor));
      });
    return context;
  };
  // Tensors that have their memory already are passed over.
  const auto allocate_all = [&](ggml_context * context, ggml_backend_buffer_type_t type) {
    const size_t bytes = ggml_backend_alloc_ctx_tensors_from_buft_size(context, type);
    if (bytes && !store.buffers.emplace_back(ggml_backend_alloc_ctx_tensors_from_buft(context, type)))
      throw std::runtime_error("out of memory: no room for " + std::to_string(bytes >> 20) + " MiB of tensors");
  };

  // By whether they are to be page-locked, and by their kind of memory.
  std::map<std::pair<bool, ggml_backend_buffer_type_t>, std::vector<TensorSpec>> groups;
  std::vector<TensorSpec> borrowers;
  for (const TensorSpec & spec : specs) (spec.parent ? borrowers : groups[{kernels && on_host(spec), place(spec)}]).push_back(spec);
  for (const auto & [key, group] : groups) {
    const auto [locked, type] = key;
    ggml_context * context = describe(group);
    if (locked && allocate_locked(context, store)) continue;
    const size_t bytes = ggml_backend_alloc_ctx_tensors_from_buft_size(context, type);
    if (std::any_of(group.begin(), group.end(), [&](const TensorSpec & spec) { return spec.layout == Layout::mapped; }) && kernels)
      throw std::runtime_error("out of memory: the driver refuses " + std::to_string(bytes >> 20) + " MiB of page-locked memory");
    allocate_all(context, type);
    if (locked) store.pageable_bytes += bytes;
  }
  ggml_context * borrowed = borrowers.empty() ? nullptr : describe(borrowers);
  for (const TensorSpec & spec : borrowers) {
    ggml_tensor *tensor = made[spec.id], *parent = tensors.at(spec.parent);
    tensor->data = bytes_of(parent, spec.offset, ggml_nbytes(tensor)).data;
    tensor->buffer = parent->buffer;
  }
  if (borrowed) allocate_all(borrowed, ggml_backend_dev_buffer_type(handle));
  for (const TensorSpec & spec : specs) {
    store.ids.push_back(spec.id);
    if (spec.layout == Layout::packed) packed.insert(spec.id);
  }
  tensors.merge(made);
  stores[id] = std::move(store);
}

size_t Device::pageable_bytes() const {
  size_t bytes = 0;
  for (const auto & [id, store] : stores) bytes += store.pageable_bytes;
  return bytes;
}

ggml_backend_buffer_ptr Device::allocate_scratch(size_t size) const {
  ggml_backend_buffer_ptr buffer(ggml_backend_buft_alloc_buffer(ggml_backend_dev_buffer_type(handle), size));
  if (!buffer) throw std::runtime_error("out of memory: no room to pack a matrix of " + std::to_string(size >> 20) + " MiB");
  return buffer;
}

ggml_tensor moved_to(const ggml_tensor * tensor, ggml_backend_buffer_t buffer) {
  ggml_tensor moved = *tensor;
  moved.buffer = buffer;
  moved.data = ggml_backend_buffer_get_base(buffer);
  return moved;
}

void Device::write(int id, const uint8_t * bytes, size_t size) {
  ggml_tensor * tensor = tensors.at(id);
  if (size > ggml_nbytes(tensor)) throw std::runtime_error("the data is larger than the tensor");
  ggml_backend_synchronize(backend.get());
  if (!packed.count(id)) return ggml_backend_tensor_set(tensor, bytes, 0, size);
  const ggml_backend_buffer_ptr unpacked = allocate_scratch(ggml_nbytes(tensor));
  ggml_tensor original = moved_to(tensor, unpacked.get());
  ggml_backend_tensor_set(&original, bytes, 0, size);
  kernels->pack(tensor, original.data);
  ggml_backend_synchronize(backend.get());
}

void Device::read(int id, uint8_t * bytes, size_t size) {
  const ggml_tensor * tensor = tensors.at(id);
  if (size > ggml_nbytes(tensor)) throw std::runtime_error("a read reaches outside its tensor");
  ggml_backend_synchronize(backend.get());
  ggml_backend_tensor_get(tensor, bytes, 0, size);
}

void Device::copy(const Copy & copy) {
  ggml_tensor from = bytes_of(tensors.at(copy.from), copy.from_offset, copy.size);
  ggml_tensor to = bytes_of(tensors.at(copy.to), copy.to_offset, copy.size);
  const bool from_host = ggml_backend_buffer_is_host(from.buffer), to_host = ggml_backend_buffer_is_host(to.buffer);
  if (packed.count(copy.to)) {
    kernels->pack_from_host(from.data, tensors.at(copy.to), copy.to_offset, copy.size);
  } else if (from_host && to_host) {
    ggml_backend_synchronize(backend.get());
    std::memcpy(to.data, from.data, copy.size);
  } else if (from_host) ggml_backend_tensor_set_async(backend.get(), &to, from.data, 0, copy.size);
  else if (to_host) ggml_backend_tensor_get_async(backend.get(), &from, to.data, 0, copy.size);
  else ggml_backend_tensor_copy_async(backend.get(), backend.get(), &from, &to);
}

void Device::release(int id) {
  const auto program = programs.find(id);
  if (program == programs.end() || !program->second.captures.empty()) ggml_backend_synchronize(backend.get());
  programs.erase(id);
  if (const auto store = stores.extract(id))
    for (const int tensor : store.mapped().ids) tensors.erase(tensor), packed.erase(tensor);
}

std::pair<bool, bool> supports_matrix(ggml_backend_dev_t device, ggml_type type, int64_t columns) {
  const ggml_context_ptr context = context_for(5);
  ggml_tensor * matrix = ggml_new_tensor_2d(context.get(), type, columns, 256);
  ggml_tensor * lookup = ggml_get_rows(context.get(), matrix, ggml_new_tensor_1d(context.get(), GGML_TYPE_I32, 1));
  return {ggml_backend_dev_supports_op(device, product_with(context.get(), matrix)),
          ggml_backend_dev_supports_op(device, lookup)};
}

bool tiles_products(ggml_backend_dev_t device) {
  for (ggml_backend_buffer_type_t * type = extra_buffer_types(device); type && *type; type++)
    if (std::string(ggml_backend_buft_name(*type)) == "AMX") return false;
  return cpu_kernels().has_avx2 && ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_CPU;
}

}  // namespace luce
