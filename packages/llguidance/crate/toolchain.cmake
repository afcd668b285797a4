# Fetches conda-forge's Rust for Linux x64 into FOLDER, for a machine that has no recent cargo.
#   cmake -DFOLDER=... -P toolchain.cmake
function(fetch path sha256)
  set(scratch "${FOLDER}.download")
  file(DOWNLOAD "https://conda.anaconda.org/conda-forge/${path}.conda" "${scratch}/package.zip"
    EXPECTED_HASH SHA256=${sha256} INACTIVITY_TIMEOUT 60)
  file(ARCHIVE_EXTRACT INPUT "${scratch}/package.zip" DESTINATION "${scratch}")
  get_filename_component(name "${path}" NAME)
  file(ARCHIVE_EXTRACT INPUT "${scratch}/pkg-${name}.tar.zst" DESTINATION "${FOLDER}.partial")
  file(REMOVE_RECURSE "${scratch}")
endfunction()

fetch(linux-64/rust-1.96.0-h53717f1_0 d084a53a1ce2cea8d6f9cf45108e516a629118dd3f8fb3113d87d1dcd3eea669)
fetch(noarch/rust-std-x86_64-unknown-linux-gnu-1.96.0-h2c6d0dc_0
  e8c453fc331eedd6b7a02356d177802a2c03b0bc6490d86c0e63c15ef172d53f)
file(RENAME "${FOLDER}.partial" "${FOLDER}")
