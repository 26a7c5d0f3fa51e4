#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <string>

#include "io/file_system.h"
#include "io/key_source.h"

namespace lakesift {
namespace {

using Options = std::map<std::string, std::string>;

// Its keys are always due.
class CountingKeys final : public KeySource {
 public:
  std::string_view id() const override { return "counting"; }
  void RenewIfDue() override { ++renewals_; }
  bool ReplaceRefused(Clock::time_point /*signed_at*/) override { return false; }
  std::map<std::string, std::string> Options() const override {
    return {{"fs.oss.accessKeyId", std::to_string(renewals_)}, {"fs.oss.accessKeySecret", "s"}};
  }
  std::string WithoutSecrets(std::string_view text) const override { return std::string(text); }

 private:
  int renewals_ = 0;
};

TEST(StorageOptions, AFileSystemGivesItsCurrentOnes) {
  const Location table = Locate("oss://bucket/t", {{"fs.oss.endpoint", "http://127.0.0.1:1"}},
                                {.source = std::make_shared<CountingKeys>()});
  for (const char* key : {"1", "2"}) {
    EXPECT_EQ(table.file_system->CurrentS3Options(), (Options{{"s3.endpoint", "http://127.0.0.1:1"},
                                                              {"s3.region", "us-east-1"},
                                                              {"s3.path-style-access", "false"},
                                                              {"s3.access-key", key},
                                                              {"s3.secret-key", "s"}}));
  }
  EXPECT_TRUE(Locate("/").file_system->CurrentS3Options().empty());
}

}  // namespace
}  // namespace lakesift
