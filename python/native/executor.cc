#include "executor.h"

#include <nanobind/stl/optional.h>

#include <exception>
#include <string>
#include <string_view>
#include <vector>

#include "errors.h"

namespace lakesift::python {
namespace nb = nanobind;
namespace {

nb::tuple ToTuple(const RemoteTask& task) {
  nb::list inputs;
  for (const Handoff& input : task.inputs) inputs.append(nb::make_tuple(input.task, input.number));
  return nb::make_tuple(ToText(task.name), ToBytes(task.request), inputs, task.handoff_count,
                        task.place);
}

// The Executor protocol of _native.pyi.
class PythonExecutor : public Executor {
 public:
  PythonExecutor(nb::handle executor, Call& call) : executor_(executor), call_(call) {}

  ExecutorSettings Settings() override {
    return InPython([&] {
      const nb::object settings = executor_.attr("settings")();
      return ExecutorSettings{ToInteger(settings[0], "concurrency"),
                              Optional(ToInteger, settings[1], "rows_per_task"),
                              Optional(ToBool, settings[2], "share_indexes")};
    });
  }

  // Python runs its own signal handlers while it waits, so `control` has nothing to add.
  void Run(std::span<const RemoteTask> tasks, const OnReply& on_reply,
           const Control& /*control*/) override {
    InPython([&] {
      nb::list list;
      for (const RemoteTask& task : tasks) list.append(ToTuple(task));
      executor_.attr("run")(list, nb::cpp_function([&](std::size_t task, const nb::bytes& reply) {
                              on_reply(task, ViewOf(reply));
                            }));
    });
  }

 private:
  template <typename Body>
  auto InPython(const Body& body) -> decltype(body()) {
    const WithGil held;
    try {
      return body();
    } catch (const nb::python_error&) {
      call_.SetCause(std::current_exception());
      throw Error(ErrorKind::kCancelled, "the executor raised an exception");
    }
  }

  nb::handle executor_;
  Call& call_;
};

nb::list ServeTask(const nb::bytes& request, const nb::list& handoffs) {
  std::vector<nb::bytes> held;
  std::vector<std::string_view> inputs;
  for (const nb::handle input : handoffs) {
    inputs.push_back(ViewOf(held.emplace_back(nb::cast<nb::bytes>(input))));
  }
  Call call;
  const std::string_view bytes = ViewOf(request);
  const TaskOutput output =
      call.Run([&] { return Table::ServeTask(bytes, inputs, call.control()); });
  nb::list values;
  values.append(ToBytes(output.reply));
  for (const std::string& handoff : output.handoffs) values.append(ToBytes(handoff));
  return values;
}

}  // namespace

std::unique_ptr<Executor> ToExecutor(nb::handle executor, Call& call) {
  return executor.is_none() ? nullptr : std::make_unique<PythonExecutor>(executor, call);
}

void BindExecution(nb::module_& module, nb::class_<Table>& tables,
                   nb::class_<FilterHandle>& filters) {
  tables.def("serialize", [](const Table& table) { return ToBytes(table.Serialize()); });
  filters.def("serialize",
              [](const FilterHandle& self) { return ToBytes(self.filter->Serialize()); });

  module.def("serve_task", ServeTask);
  module.def("deserialize_table", [](const nb::bytes& data) {
    const std::string_view bytes = ViewOf(data);
    return Call().Run([&] { return Table::Deserialize(bytes); });
  });
  module.def("deserialize_filter", [](const nb::bytes& data) {
    const std::string_view bytes = ViewOf(data);
    return FilterHandle{Call().Run([&] { return Filter::Deserialize(bytes); })};
  });
}

}  // namespace lakesift::python
