// Values as bytes, for tasks, their replies and pickles. A struct takes part through an overload
// `Members(T&)` that ties its members, and an enum through `LastOf(T)`. A struct with an overload
// `IsValid(const T&)` is refused on reading unless that holds.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "base/byte_reader.h"
#include "base/byte_writer.h"
#include "base/row_set.h"

namespace lakesift {

template <typename T>
concept WireNumber =
    (std::is_arithmetic_v<T> && !std::is_same_v<T, bool>) || std::is_same_v<T, __int128>;

template <typename T>
concept WireStruct = requires(T& value) { Members(value); };

// The format of a message of type T. It goes up with every change to what that holds.
template <typename T>
inline constexpr std::uint32_t kWireVersion = 1;

class WireWriter {
 public:
  explicit WireWriter(std::uint32_t version);
  std::string Finish() &&;

  template <WireNumber T>
  void Put(T value) {
    AppendLe(out_, value);
  }
  template <typename T>
    requires std::is_enum_v<T> || std::is_same_v<T, bool>
  void Put(T value) {
    Put(static_cast<std::uint8_t>(value));
  }
  void Put(std::monostate /*nothing*/) {}
  void Put(std::string_view text);
  void Put(const std::string& text) { Put(std::string_view(text)); }
  void Put(const RowSet& rows);

  template <typename T>
  void Put(const std::optional<T>& value) {
    Put(value.has_value());
    if (value) Put(*value);
  }
  template <typename T>
  void Put(const std::vector<T>& values) {
    AppendVarint(out_, values.size());
    if constexpr (WireNumber<T>) {
      Append({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
    } else {
      for (const T& value : values) Put(value);
    }
  }
  void Put(const std::map<std::string, std::string>& entries);
  template <typename... Ts>
  void Put(const std::variant<Ts...>& value) {
    Put(static_cast<std::uint8_t>(value.index()));
    std::visit([this](const auto& held) { this->Put(held); }, value);
  }
  template <WireStruct T>
  void Put(const T& value) {
    // One overload of Members serves both directions, and nothing is written through it here.
    std::apply([this](const auto&... members) { (this->Put(members), ...); },
               Members(const_cast<T&>(value)));
  }

 private:
  void Append(std::string_view bytes);

  std::string out_;
};

// Throws kCorrupt for damaged bytes, and kUnsupported for those of another version. No message
// quotes them, since they may hold secrets.
class WireReader {
 public:
  WireReader(std::string_view message, std::uint32_t version);
  bool done() const { return in_.done(); }
  void Finish() const;

  template <WireNumber T>
  void Get(T& value) {
    value = in_.ReadLe<T>("a number");
  }
  template <typename T>
    requires std::is_enum_v<T>
  void Get(T& value) {
    value = static_cast<T>(GetChoice(static_cast<std::size_t>(LastOf(T())) + 1));
  }
  void Get(bool& value) { value = GetChoice(2) == 1; }
  void Get(std::monostate& /*nothing*/) {}
  // The view is of the message.
  void Get(std::string_view& text) { text = AsText(in_.ReadBytes(GetCount(), "a text")); }
  void Get(std::string& text) { text = AsText(in_.ReadBytes(GetCount(), "a text")); }
  void Get(RowSet& rows);

  template <typename T>
  void Get(std::optional<T>& value) {
    if (GetChoice(2) == 1) Get(value.emplace(T()));
  }
  template <typename T>
  void Get(std::vector<T>& values) {
    const std::size_t count = GetCount();
    if constexpr (WireNumber<T>) {
      const ByteSpan bytes = in_.ReadBytes(count * sizeof(T), "a list of numbers");
      values.resize(count);
      std::ranges::copy(bytes, reinterpret_cast<std::uint8_t*>(values.data()));
    } else {
      // The count is not trusted, so more memory is taken only as items arrive.
      constexpr std::size_t kMostReserved = 128;
      values.reserve(std::min(count, kMostReserved));
      for (std::size_t i = 0; i < count; ++i) Get(values.emplace_back());
    }
  }
  void Get(std::map<std::string, std::string>& entries);
  template <typename... Ts>
  void Get(std::variant<Ts...>& value) {
    const std::size_t chosen = GetChoice(sizeof...(Ts));
    std::size_t index = 0;
    ((index++ == chosen ? Get(value.template emplace<Ts>()) : void()), ...);
  }
  template <WireStruct T>
  void Get(T& value) {
    std::apply([this](auto&... members) { (this->Get(members), ...); }, Members(value));
    if constexpr (requires { IsValid(value); }) {
      if (!IsValid(value)) throw in_.Corrupt("a value is out of its range");
    }
  }

 private:
  std::size_t GetChoice(std::size_t choices);
  // Of items that take at least a byte each.
  std::size_t GetCount();

  ByteReader in_;
};

template <typename T>
std::string ToWire(const T& value) {
  WireWriter writer(kWireVersion<T>);
  writer.Put(value);
  return std::move(writer).Finish();
}

template <typename T>
T FromWire(std::string_view message) {
  WireReader reader(message, kWireVersion<T>);
  T value{};
  reader.Get(value);
  reader.Finish();
  return value;
}

}  // namespace lakesift
