#include "writes.h"

#include <nanobind/stl/optional.h>

#include "arguments.h"
#include "arrow_bridge.h"
#include "call.h"
#include "executor.h"
#include "result_table.h"

namespace lakesift::python {
namespace nb = nanobind;
namespace {

auto Append(const Table& table, const nb::tuple& data) {
  Call call;
  const Data rows = ToData(data, call);
  return call.Run([&] { return table.Append(rows, call.control()); });
}

auto Delete(const Table& table, const nb::tuple& arguments) {
  Call call;
  const Where where = ToWhere(arguments);
  return call.Run([&] { return table.Delete(where, call.control()); });
}

// For the verbs that match rows by a key.
template <auto kVerb>
auto WriteByKey(const Table& table, const nb::tuple& data, nb::handle key) {
  Call call;
  const std::vector<std::string> columns = ToNames(key, "key");
  const Data rows = ToData(data, call);
  return call.Run([&] { return (table.*kVerb)(rows, columns, call.control()); });
}

auto Update(const Table& table, nb::handle values, const nb::tuple& arguments) {
  Call call;
  const Where where = ToWhere(arguments);
  const Data row{.source = FromPython(values, call)};
  return call.Run([&] { return table.Update(row, where, call.control()); });
}

// Runs verb(name, type, control), whose type is Paimon's text or Arrow's.
template <typename Verb>
auto WithType(nb::handle name, nb::handle type, const Verb& verb) {
  Call call;
  const std::string column = ToString(name, "name");
  const auto run = [&](const auto& given) {
    return call.Run([&] { return verb(column, given, call.control()); });
  };
  return nb::isinstance<nb::str>(type) ? run(ToString(type, "type")) : run(TypeFromCapsule(type));
}

auto AddColumn(const Table& table, nb::handle name, nb::handle type) {
  return WithType(name, type, [&](const auto&... given) { return table.AddColumn(given...); });
}

auto WidenColumn(const Table& table, nb::handle name, nb::handle type) {
  return WithType(name, type, [&](const auto&... given) { return table.WidenColumn(given...); });
}

auto DropColumn(const Table& table, nb::handle name) {
  Call call;
  const std::string column = ToString(name, "name");
  return call.Run([&] { return table.DropColumn(column, call.control()); });
}

auto RenameColumn(const Table& table, nb::handle old_name, nb::handle new_name) {
  Call call;
  const std::string from = ToString(old_name, "old");
  const std::string to = ToString(new_name, "new");
  return call.Run([&] { return table.RenameColumn(from, to, call.control()); });
}

auto Compact(const Table& table, nb::handle purge) {
  Call call;
  const CompactOptions options{.purge = ToBool(purge, "purge"), .control = call.control()};
  return call.Run([&] { return table.Compact(options); });
}

nb::tuple Expire(const Table& table, nb::handle older_than_millis, nb::handle keep,
                 nb::handle dry_run) {
  Call call;
  ExpireOptions options{.keep = ToInteger(keep, "keep"),
                        .dry_run = ToBool(dry_run, "dry_run"),
                        .control = call.control()};
  if (const auto millis = Optional(ToInteger, older_than_millis, "older_than")) {
    options.older_than.emplace(*millis);
  }
  return ToTuple(call.Run([&] { return table.Expire(options); }));
}

auto Restore(const Table& table, nb::handle snapshot, nb::handle tag) {
  Call call;
  const RestoreOptions options{.snapshot = Optional(ToInteger, snapshot, "snapshot"),
                               .tag = Optional(ToString, tag, "tag"),
                               .control = call.control()};
  return call.Run([&] { return table.Restore(options); });
}

auto CreateTag(const Table& table, nb::handle name, nb::handle snapshot) {
  const std::string tag = ToString(name, "name");
  const auto id = Optional(ToInteger, snapshot, "snapshot");
  return Call().Run([&] { return id ? table.TagSnapshot(tag, *id) : table.CreateTag(tag); });
}

auto DropTag(const Table& table, nb::handle name) {
  const std::string tag = ToString(name, "name");
  return Call().Run([&] { return table.DropTag(tag); });
}

auto SetOptions(const Table& table, const nb::dict& options, const nb::list& removed) {
  const OptionMap set = ToOptionMap(options);
  std::vector<std::string> unset;
  for (const nb::handle key : removed) unset.push_back(ToString(key, "an option's name"));
  Call call;
  return call.Run([&] { return table.ChangeOptions(set, unset, call.control()); });
}

auto CreateIndex(const Table& table, nb::handle column, nb::handle kind,
                 const nb::dict& index_options, nb::handle scheduler) {
  Call call;
  const auto executor = ToExecutor(scheduler, call);
  const std::string name = ToString(column, "column");
  const IndexOptions options{.kind = Optional(ToString, kind, "kind"),
                             .options = ToOptionMap(index_options),
                             .control = call.control(executor.get())};
  return call.Run([&] { return table.CreateIndex(name, options); });
}

auto RefreshIndexes(const Table& table) {
  Call call;
  return call.Run([&] { return table.RefreshIndexes(call.control()); });
}

auto DropIndex(const Table& table, nb::handle column, nb::handle kind) {
  const std::string name = ToString(column, "column");
  const auto only_kind = Optional(ToString, kind, "kind");
  return Call().Run([&] { return table.DropIndex(name, only_kind); });
}

}  // namespace

void BindWrites(nb::class_<Table>& tables) {
  tables.def("append", Append)
      .def("delete", Delete)
      .def("upsert", WriteByKey<&Table::Upsert>, kAny, kAny)
      .def("update", Update)
      .def("update_by_key", WriteByKey<&Table::UpdateByKey>, kAny, kAny)
      .def("add_column", AddColumn, kAny, kAny)
      .def("drop_column", DropColumn, kAny)
      .def("rename_column", RenameColumn, kAny, kAny)
      .def("widen_column", WidenColumn, kAny, kAny)
      .def("compact", Compact, kAny)
      .def("expire", Expire, kAny, kAny, kAny)
      .def("restore", Restore, kAny, kAny)
      .def("create_tag", CreateTag, kAny, kAny)
      .def("drop_tag", DropTag, kAny)
      .def("set_options", SetOptions)
      .def("create_index", CreateIndex, kAny, kAny, kAny, kAny)
      .def("refresh_indexes", RefreshIndexes)
      .def("drop_index", DropIndex, kAny, kAny);
}

}  // namespace lakesift::python
