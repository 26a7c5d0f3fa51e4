#include "io/certificates.h"

#include <aws/core/platform/Environment.h>
#include <dlfcn.h>

#include <array>
#include <filesystem>
#include <system_error>

namespace lakesift {
namespace {

constexpr std::array kSystemFiles = {
    "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Arch, Gentoo
    "/etc/pki/tls/certs/ca-bundle.crt",                   // RHEL, Amazon Linux
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora
    "/etc/ssl/ca-bundle.pem",                             // SUSE
    "/etc/ssl/cert.pem",
};

bool HasContents(const std::filesystem::path& file) {
  std::error_code error;
  return std::filesystem::file_size(file, error) > 0 && !error;
}

// The wheel and the tarball keep this file beside the library, since their libcurl knows no place
// to look. Other installs have none.
std::filesystem::path OwnFile() {
  Dl_info library{};
  if (dladdr(&kSystemFiles, &library) == 0) return {};
  return std::filesystem::path(library.dli_fname).replace_filename("lakesift-cacert.pem");
}

}  // namespace

CaBundle ChooseCaBundle(const std::string& of_profile) {
  using Aws::Environment::GetEnv;
  const std::array<CaBundle, 4> named = {{
      {GetEnv("AWS_CA_BUNDLE"), "AWS_CA_BUNDLE"},
      {of_profile, "the AWS profile's ca_bundle"},
      {GetEnv("SSL_CERT_FILE"), "SSL_CERT_FILE"},
      {GetEnv("REQUESTS_CA_BUNDLE"), "REQUESTS_CA_BUNDLE"},
  }};
  for (const CaBundle& bundle : named) {
    if (!bundle.file.empty()) return bundle;
  }
  const std::filesystem::path own = OwnFile();
  if (!HasContents(own)) return {};
  for (const char* file : kSystemFiles) {
    if (HasContents(file)) return {file, "the system"};
  }
  return {own, "lakesift's install"};
}

}  // namespace lakesift
