// The flags of the commands that read a table.
#include "command_builder.h"
#include "commands.h"
#include "lakesift/fusion.h"
#include "lakesift/metric.h"

namespace lakesift::cli {
namespace {

void AddKeywords(CommandBuilder& add, Arguments& args) {
  add.Heading("Keywords (at most one of the first three; with a vector, the search is hybrid)");
  CommandBuilder::ExcludeOneAnother(
      {add.Value("--text", "WORDS", "Plain text, never query syntax. Repeat it for a batch",
                 [&args](const std::string& text) { args.texts.push_back(text); })
           ->take_all(),
       add.Value("--text-file", "FILE", args.text_file, "A batch: one query on each line"),
       add.Value("--query-text", "COLUMN", args.query_text,
                 "A batch: each query's text is in this column of --queries")
           ->needs("--queries")});
  SearchOptions& search = args.search;
  add.Value("--text-column", "NAME", search.text_column,
            "By default the only column with a full-text index, else the only one of text");
  add.Value("--fusion", "NAME", search.fusion,
            "How a hybrid search scores a row: rrf (the default), mrr or weighted_score",
            ParseFusion);
  add.Value("--weights", "VECTOR,TEXT", search.weights,
            "Those of a hybrid search's two routes; 1,1 by default", ParseWeights);
}

void AddSearch(CLI::App& app, Arguments& args) {
  CommandBuilder add(
      app, args, "search", "Search the rows that pass a filter, by vector, keywords or both",
      RunSearch,
      "  lakesift search items --vector '[0.1, 0.7]' -k 5 --where \"price < 20\"\n"
      "  lakesift search items --similar-to \"id = 7\" --where \"kind = ?\" --param sandal\n"
      "  lakesift search items --text \"rain jacket\" --where \"price < 20\"\n"
      "  lakesift search items --text \"rain jacket\" --vector '[0.1, 0.7]' --weights 2,1\n"
      "  lakesift search items --queries queries.npy --select id --format csv\n"
      "  lakesift search items --queries q.csv --where \"shop = ?\" --query-param shop -o "
      "hits.parquet");
  SearchOptions& search = args.search;
  add.Heading("Vector (at most one of the first three)");
  CommandBuilder::ExcludeOneAnother(
      {add.Value("--vector", "'[..]'", args.vector, "One vector"),
       add.Value("--queries", "FILE", args.queries_file,
                 "A batch of vectors, in any kind of file that import reads"),
       add.Value(
           "--similar-to", "SQL", args.similar_to,
           "The vector of the one row for which this is true. Its ? take the first of --param")});
  add.Switch("--exclude-self", args.exclude_self, "Leave the row of --similar-to out")
      ->needs("--similar-to");
  add.Value("--encoding", "NAME", args.data.encoding, "Of a file of queries that is not UTF-8");
  add.Value("--column", "NAME", args.column, "The vector column, if the table has several");
  add.Value("--metric", "NAME", args.metric,
            "l2, cosine or inner_product. One that differs from the index's needs --exact",
            ParseMetric);
  AddKeywords(add, args);

  add.Heading("Rows to find");
  add.Value("-k", "N|all",
            "For each query; 10 by default. With all, every row that reaches --min-score",
            [&search](const std::string& text) {
              search.unlimited = text == "all";
              if (!search.unlimited) search.k = ParseInteger(text);
            });
  add.Value("--min-score", "SCORE", search.min_score, "Drop the rows that score lower",
            ParseNumber);
  add.Value("--offset", "N", search.offset, "Skip the best N rows, or groups", ParseInteger);
  add.Value("--group-by", "COLUMN", search.group_by,
            "Find the k best groups of rows with equal values, each ranked by its best row");
  add.Value("--group-size", "N", search.group_size, "The most rows of each group; 1 by default",
            ParseInteger)
      ->needs("--group-by");

  CLI::Option* where = add.Filter();
  add.Value("--query-param", "COLUMN",
            "A filter for each query: the next ? after those of --param takes the query's value in "
            "this column of --queries; may be repeated",
            [&args](const std::string& column) { args.query_params.push_back(column); })
      ->take_all()
      ->needs(where)
      ->needs("--queries");

  add.Heading("Speed and recall (at most one of the first three)");
  CommandBuilder::ExcludeOneAnother(
      {add.Value("--recall", "R", search.recall, "The mean recall to reach; 0.95 by default",
                 ParseNumber),
       add.Value("--nprobe", "N", search.nprobe, "Use the index, and probe N lists per shard",
                 ParseInteger),
       add.Switch("--exact", search.exact, "Score every row that passes")});
  add.Value("--refine", "N", search.refine,
            "With a compressed index, rescore the best k * N candidates", ParseInteger);
  add.Switch("--indexed-only", search.indexed_only,
             "Skip the rows that no vector index covers, or no full-text index");
  add.Switch("--no-indexes", args.no_indexes, "Search no index of any kind");

  add.RowOutput(
      "By default all but vectors and blobs. May name _ROW_ID, _distance, _vector_score and "
      "_text_score");
  add.Switch("--explain", args.explain, "Print the plan instead of searching");
  add.Switch("--analyze", args.analyze, "Search, and print the plan with rows, bytes and time");
  add.Version();
  add.Resources();
  add.Ray();
}

void AddOtherReads(CLI::App& app, Arguments& args) {
  CommandBuilder scan(
      app, args, "scan", "Print the rows that pass a filter", RunScan,
      "  lakesift scan items --limit 10\n"
      "  lakesift scan items --where \"name LIKE 'a%'\" --format jsonl\n"
      "  lakesift scan items --where \"id IN (?)\" --param '[1, 2]' --output two.parquet");
  scan.Filter();
  scan.RowOutput("By default all but blobs. May name _ROW_ID");
  scan.Value("--limit", "N", args.limit, "Stop after N rows", ParseInteger);
  scan.Version();
  scan.Resources();

  CommandBuilder count(app, args, "count", "Count the rows that pass a filter", RunCount,
                       "  lakesift count items --where \"price IS NULL\"");
  count.Filter();
  count.Version();
  count.Resources();

  CommandBuilder info(app, args, "info", "Describe a table's columns, files and indexes", RunInfo,
                      "  lakesift info items\n  lakesift info items --tag v1 --format jsonl");
  info.ReportOutput();
  info.Version();
  info.Resources();

  CommandBuilder history(app, args, "history", "List a table's snapshots, and what each changed",
                         RunHistory,
                         "  lakesift history items\n  lakesift history items --format csv");
  history.RowFormat();
  history.Branch();
  history.Resources();

  CommandBuilder warm(app, args, "warm", "Fill the disk cache with what searches of a table read",
                      RunWarm,
                      "  lakesift warm s3://lake/items --cache-dir ~/.cache\n"
                      "  lakesift warm s3://lake/items --cache-dir ~/.cache --column embedding");
  warm.Value("--column", "NAME", args.column, "Only this column's indexes and values");
  warm.Version();
  warm.Resources();
}

void AddCheck(CLI::App& app, Arguments& args) {
  CommandBuilder add(app, args, "check", "Verify a table's files, and measure recall and latency",
                     RunCheck,
                     "  lakesift check items\n"
                     "  lakesift check items --queries queries.npy\n"
                     "  lakesift check items --where \"price < 20\" -k 100 --recall 0.99");
  add.Heading("Queries (at most one of the first three)");
  CommandBuilder::ExcludeOneAnother(
      {add.Value("--queries", "N|FILE",
                 "How many of the rows that pass to draw: 100 by default, and 0 only verifies the "
                 "files. Or your own vectors, in any kind of file that import reads",
                 [&args](const std::string& text) {
                   if (text.find_first_not_of("+-0123456789") == std::string::npos) {
                     args.check.queries = ParseInteger(text);
                   } else {
                     args.queries_file = text;
                   }
                 }),
       add.Value("--vector", "'[..]'", args.vector, "One vector"),
       add.Value("--similar-to", "SQL", args.similar_to,
                 "The vector of the one row for which this is true")});
  add.Value("--encoding", "NAME", args.data.encoding, "Of a --queries file that is not UTF-8")
      ->needs("--queries");
  add.Heading("The searches to measure");
  add.Value("-k", "N", args.check.k, "The rows to find for each; 10 by default", ParseInteger);
  add.Value("--recall", "R", args.check.recall, "The target; 0.95 by default", ParseNumber);
  add.Value("--column", "NAME", args.column, "By default every vector column");
  add.Filter();
  add.ReportOutput();
  add.Version();
  add.Resources();
}

}  // namespace

void AddReadCommands(CLI::App& app, Arguments& args) {
  AddSearch(app, args);
  AddOtherReads(app, args);
  AddCheck(app, args);
}

}  // namespace lakesift::cli
