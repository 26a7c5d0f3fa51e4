// The flags of the commands that change a table.
#include "command_builder.h"
#include "commands.h"
#include "lakesift/metric.h"

namespace lakesift::cli {
namespace {

void AddImport(CLI::App& app, Arguments& args) {
  CommandBuilder add(app, args, "import", "Create a table from files, or append or upsert them",
                     RunImport,
                     "  lakesift import items items.parquet --metric cosine\n"
                     "  lakesift import items changed.parquet --key id\n"
                     "  lakesift import items monday.csv tuesday.csv --encoding windows-1250\n"
                     "  lakesift import items 'export/**/*.jsonl' --type page=BIGINT");
  add.InputFiles()->required();
  add.Heading("A table that exists");
  add.Key("Upsert: in the same commit, delete the rows whose key is in the files");
  add.Switch("--merge-schema", args.data.merge_schema,
             "Add the files' new columns to the table, and widen types where Paimon allows it");
  add.Heading("A new table");
  add.Value("--metric", "NAME", args.metric, "l2 (the default), cosine or inner_product",
            ParseMetric);
  add.Value("--partition-by", "COLUMN,...", args.partition_by, "The columns to partition by",
            ParseNames);
  add.Options("--option", args.options, "A Paimon table option; may be repeated");
  add.Branch()->excludes("--metric", "--partition-by", "--option");
  add.Resources();
}

void AddUpdate(CLI::App& app, Arguments& args) {
  CommandBuilder add(app, args, "update",
                     "Set columns of the rows that pass a filter, or from files", RunUpdate,
                     "  lakesift update items --set price=9.5 --set note=NULL --where \"id = 7\"\n"
                     "  lakesift update items embeddings.parquet --key id");
  add.command().usage(
      "lakesift update [OPTIONS] TABLE --set COLUMN=VALUE --where SQL\n"
      "lakesift update [OPTIONS] TABLE FILE... --key COLUMN");
  add.Heading("New values (one of these)");
  CLI::Option* set =
      add.Value("--set", "COLUMN=VALUE",
                "A value as in a CSV cell, or NULL; may be repeated. Single quotes inside the "
                "argument are SQL's, so 'NULL' is text",
                [&args](const std::string& text) { ParseAssignment(text, args.assignments); })
          ->take_all();
  CLI::Option* key = add.Key("Set the files' other columns in the rows that have their keys");
  set->needs(add.Filter());
  add.InputFiles();
  set->excludes("--key", "--vector-column", "--decimal", "--date-order", "--encoding", "--type");
  key->excludes("--where", "--row-ids");
  add.Branch();
  add.Resources();
}

void AddAlter(CLI::App& app, Arguments& args) {
  CommandBuilder add(app, args, "alter", "Add, drop, rename or widen a column", RunAlter,
                     "  lakesift alter items --add 'embedding2=ARRAY<FLOAT>'\n"
                     "  lakesift alter items --rename kind=category\n"
                     "  lakesift alter items --widen views=BIGINT");
  using Kind = ColumnChange::Kind;
  const auto change = [&](const char* name, const char* form, Kind kind, const char* help) {
    return add.Value(name, form, args.change, help,
                     [kind](const std::string& text) { return ParseColumnChange(kind, text); });
  };
  add.Heading("Change (exactly one)");
  CommandBuilder::ExcludeOneAnother(
      {change("--add,--add-column", "NAME=TYPE", Kind::kAdd,
              "A column that is NULL in the rows so far, with Paimon's spelling of its type"),
       change("--drop,--drop-column", "NAME", Kind::kDrop,
              "A column and its indexes. Its bytes stay, as after delete"),
       change("--rename,--rename-column", "OLD=NEW", Kind::kRename,
              "The column keeps its values and indexes"),
       change("--widen,--widen-column", "NAME=TYPE", Kind::kWiden,
              "To a type that holds every value of the old one")});
  add.Branch();
  add.Resources();
}

void AddMaintenance(CLI::App& app, Arguments& args) {
  CommandBuilder compact(app, args, "compact",
                         "Merge small files and index shards, and drop deleted rows", RunCompact,
                         "  lakesift compact items\n  lakesift compact items --purge");
  compact.Heading("Compaction");
  compact.Switch("--purge", args.compact.purge,
                 "Leave no deleted row or replaced value in the new snapshot's files, whatever "
                 "that costs. The old files stay until expire");
  compact.Branch();
  compact.Resources();

  CommandBuilder expire(app, args, "expire",
                        "Remove old snapshots for good, and the files that only they used",
                        RunExpire,
                        "  lakesift expire items --older-than 7d --dry-run\n"
                        "  lakesift expire items --older-than 0 --keep 10");
  expire.Heading("What goes (tags, branches and consumers protect theirs)");
  expire.Value("--older-than", "AGE", args.expire.older_than,
               "Snapshots superseded longer ago than this, in ms, s, min, h, d or w: 7d. By "
               "default the table's snapshot.time-retained",
               ParseDuration);
  expire.Value("--keep", "N", args.expire.keep, "The newest N stay anyway; 1 by default",
               ParseInteger);
  expire.Switch("--dry-run", args.expire.dry_run, "Report what would go, and remove nothing");
  expire.ReportOutput();
  expire.Branch();
  expire.Resources();

  CommandBuilder restore(app, args, "restore", "Commit the rows of an earlier snapshot again",
                         RunRestore,
                         "  lakesift restore items --snapshot 41\n"
                         "  lakesift restore items --tag v1");
  restore.Heading("The rows to go back to (one of these)");
  CommandBuilder::ExcludeOneAnother(
      {restore.Value("--snapshot", "ID", args.restore.snapshot, "As history lists it",
                     ParseInteger),
       restore.Value("--tag", "NAME", args.restore.tag, "The snapshot with this tag")});
  restore.Branch();
  restore.Resources();
}

void AddIndex(CLI::App& app, Arguments& args) {
  CommandBuilder add(app, args, "index", "Index a column's new rows, or drop its index", RunIndex,
                     "  lakesift index items embedding\n"
                     "  lakesift index items embedding --option ivf-flat.nlist=256\n"
                     "  lakesift index items title --kind full-text\n"
                     "  lakesift index items category --kind bitmap --drop\n"
                     "  lakesift index items");
  add.command().usage("lakesift index [OPTIONS] TABLE COLUMN\nlakesift index [OPTIONS] TABLE");
  // Not stored directly, since CLI11 would take an empty name for none.
  add.Heading("Positionals");
  CLI::Option* column = add.Value(
      "COLUMN", " ", args.column,
      "A vector column, one of text, or one that filters use. Without it, every index that the "
      "table has takes in its new rows");
  add.Heading("Index");
  add.Value("--kind", "KIND", args.kind,
            "Paimon's name, such as ivf-flat, btree, bitmap or full-text; by default it suits the "
            "column");
  CommandBuilder::ExcludeOneAnother(
      {add.Options("--option", args.options, "A Paimon index option; may be repeated"),
       add.Switch("--drop", args.drop, "Drop the column's indexes of that kind, or all")});
  add.Branch();
  add.Resources();
  add.Ray()->excludes("--drop");
  for (const char* flag : {"--kind", "--option", "--drop", "--ray"}) {
    add.command().get_option(flag)->needs(column);
  }
}

void AddOtherWrites(CLI::App& app, Arguments& args) {
  CommandBuilder remove(app, args, "delete", "Delete the rows that pass a filter", RunDelete,
                        "  lakesift delete items --where \"sold < DATE '2024-01-01'\"");
  remove.command().footer(
      "The rows' bytes stay in the table's files, and older snapshots still show them. To erase\n"
      "them, run 'lakesift compact TABLE --purge' and then 'lakesift expire TABLE --older-than "
      "0'.\n"
      "\n" +
      remove.command().get_footer());
  remove.Filter()->required();
  remove.Branch();
  remove.Resources();

  CommandBuilder tag(app, args, "tag", "Name a snapshot, or drop the name", RunTag,
                     "  lakesift tag items v1\n  lakesift scan items --tag v1\n"
                     "  lakesift tag items v1 --drop");
  tag.command().add_option("NAME", args.tag_name, "The tag")->required()->option_text(" ");
  tag.Heading("Tag");
  CommandBuilder::ExcludeOneAnother(
      {tag.Value("--snapshot", "ID", args.tag_snapshot, "A snapshot other than the newest",
                 ParseInteger),
       tag.Switch("--drop", args.drop, "Drop the tag, so that expire can remove what it kept")});
  tag.Branch();
  tag.Resources();

  CommandBuilder set(app, args, "set-options", "Add, change or remove Paimon table options",
                     RunSetOptions,
                     "  lakesift set-options items snapshot.time-retained=7d\n"
                     "  lakesift set-options items --unset snapshot.time-retained");
  set.command().usage(
      "lakesift set-options [OPTIONS] TABLE OPTION...\n"
      "lakesift set-options [OPTIONS] TABLE --unset KEY");
  set.Heading("Positionals");
  set.Options("OPTION", args.options, "Paimon's key, and its new value")
      ->expected(1, -1)
      ->allow_extra_args();
  set.Heading("Removing");
  set.Value("--unset", "KEY", "Remove this option, so that its default holds",
            [&args](const std::string& key) { args.unset.push_back(key); })
      ->take_all();
  set.Branch();
  set.Resources();
}

}  // namespace

void AddWriteCommands(CLI::App& app, Arguments& args) {
  AddImport(app, args);
  AddUpdate(app, args);
  AddAlter(app, args);
  AddIndex(app, args);
  AddOtherWrites(app, args);
  AddMaintenance(app, args);
}

}  // namespace lakesift::cli
