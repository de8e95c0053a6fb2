#include "cli/arguments.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/quantities.h"

namespace cairn {
namespace {

template <typename T>
bool ParseWhole(const std::string& text, T& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size();
}

CLI::Option* Add(CLI::App& app, const std::string& group, const Arguments::Spec& spec,
                 const std::function<void(const std::string&)>& take) {
  return app.add_option_function<std::string>(spec.names, take, spec.help)
      ->type_name(spec.value)
      ->group(group)
      ->take_last();
}

}  // namespace

Arguments::Arguments(const std::string& command, const std::string& summary)
    : app_(std::make_unique<CLI::App>(summary, "cairn " + command)) {}

Arguments::~Arguments() = default;

void Arguments::Flag(const std::string& names, const std::string& help, bool& value) {
  app_->add_flag(names, value, help)->group(group_);
}

void Arguments::Text(const Spec& spec, std::string& value) {
  Add(*app_, group_, spec, [&value](const std::string& text) { value = text; })->default_str(value);
}

void Arguments::Text(const Spec& spec, std::optional<std::string>& value) {
  Add(*app_, group_, spec, [&value](const std::string& text) { value = text; });
}

void Arguments::Choice(const Spec& spec, const std::vector<std::string>& choices,
                       std::string& value) {
  const std::string all = CLI::detail::join(choices, "|");
  Add(*app_, group_,
      {spec.names, all,
       value.empty() ? spec.help : fmt::format("{}; by default {}", spec.help, value)},
      [=, &value](const std::string& text) {
        if (std::ranges::find(choices, text) == choices.end()) {
          throw UsageError(fmt::format("{} takes {}, not '{}'", spec.names, all, text));
        }
        value = text;
      });
}

void Arguments::List(const Spec& spec, std::vector<std::string>& values) {
  app_->add_option(spec.names, spec.help)
      ->each([&values](const std::string& text) { values.push_back(text); })
      ->type_name(spec.value)
      ->group(group_)
      ->expected(1, spec.names.starts_with('-') ? 1 : CLI::detail::expected_max_vector_size)
      ->allow_extra_args(!spec.names.starts_with('-'))
      ->take_all();
}

void Arguments::Number(const Spec& spec, uint64_t least, uint64_t most, uint64_t& value) {
  Add(*app_, group_, spec, [=, &value](const std::string& text) {
    if (!ParseWhole(text, value) || value < least || value > most) {
      throw UsageError(fmt::format("{} takes a whole number from {} to {}, not '{}'", spec.names,
                                   least, most, text));
    }
  })->default_str(value != 0 ? std::to_string(value) : "");
}

void Arguments::Size(const Spec& spec, uint64_t most, uint64_t& bytes) {
  Add(*app_, group_, spec, [=, &bytes](const std::string& text) {
    bytes = ParseBytes(text).value_or(0);
    if (bytes == 0 || bytes > most) {
      throw UsageError(fmt::format("{} takes from 1 to {} bytes, such as 4096 or 512K, not '{}'",
                                   spec.names, most, text));
    }
  });
}

void Arguments::Seconds(const Spec& spec, std::optional<uint64_t>& nanoseconds) {
  Add(*app_, group_, spec, [=, &nanoseconds](const std::string& text) {
    nanoseconds = ParseSeconds(text);
    if (!nanoseconds) {
      throw UsageError(
          fmt::format("{} takes seconds, such as 1.5, 150ms or 10m, not '{}'", spec.names, text));
    }
  });
}

void Arguments::Time(const Spec& spec, std::optional<Moment>& moment) {
  Add(*app_, group_, spec, [=, &moment](const std::string& text) {
    moment = Moment::Parse(text);
    if (!moment) {
      throw UsageError(
          fmt::format("{} takes seconds, such as 1.5 or 150ms, or a time, such as 03:00 or "
                      "2027-01-02T03:00:00Z, not '{}'",
                      spec.names, text));
    }
  });
}

void Arguments::CommandLine(const std::string& help, std::vector<std::string>& words) {
  command_line_ = &words;
  List({"COMMAND", "", help}, words);
  app_->positionals_at_end();
}

bool Arguments::Parse(std::vector<std::string> words) {
  std::vector<std::string> after_dashes;
  const auto dashes = std::ranges::find(words, "--");
  if (command_line_ != nullptr && dashes != words.end()) {
    after_dashes.assign(dashes, words.end());
    words.erase(dashes, words.end());
  }
  std::ranges::reverse(words);
  try {
    app_->parse(words);
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", app_->help());
    return false;
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  if (!after_dashes.empty()) {
    // If the command has begun, the dashes are its own.
    const int skipped = command_line_->empty() ? 1 : 0;
    command_line_->insert(command_line_->end(), after_dashes.begin() + skipped, after_dashes.end());
  }
  return true;
}

}  // namespace cairn
