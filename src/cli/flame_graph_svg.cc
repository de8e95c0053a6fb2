#include "cli/flame_graph_svg.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <utf8.h>

#include <algorithm>

#include "base/text.h"
#include "cli/diff_text.h"
#include "server/page.h"

namespace cairn {
namespace {

constexpr double kWidth = 1200;
constexpr double kMargin = 10;
constexpr double kNarrowest = 0.1;
constexpr double kLetterWidth = 7.3;
constexpr size_t kRowHeight = 17;
constexpr size_t kTitleHeight = 40;

struct Box {
  GroupTree::GroupId node = 0;
  size_t depth = 0;
  uint64_t left = 0;  // The weight to its left.
};

std::u32string CharactersOf(std::string_view name) {
  return utf8::utf8to32(ValidUtf8(Printable(name)));
}

// The first `most` characters, as XML. That allows all of UTF-8 but U+FFFE and U+FFFF.
std::string Escaped(std::string_view name, size_t most = SIZE_MAX) {
  std::u32string characters = CharactersOf(name);
  if (characters.size() > most) characters.replace(most - 1, std::string::npos, U"…");
  return absl::StrReplaceAll(utf8::utf32to8(characters), {{"&", "&amp;"},
                                                          {"<", "&lt;"},
                                                          {">", "&gt;"},
                                                          {"\"", "&quot;"},
                                                          {"\ufffe", "\ufffd"},
                                                          {"\uffff", "\ufffd"}});
}

// The hue tells the role. The shade comes from the name, so it is the same in every graph.
std::string ColorOf(const Symbol& symbol) {
  uint32_t hash = 0;
  for (const char letter : symbol.name) hash = hash * 31 + static_cast<uint8_t>(letter);
  const uint32_t shade = hash % 61;
  const auto rgb = [](uint32_t red, uint32_t green, uint32_t blue) {
    return fmt::format("#{:02x}{:02x}{:02x}", red, green, blue);
  };
  if (IsInterpreted(symbol.role)) return rgb(105, 195 + shade / 2, 205);
  switch (symbol.role) {
    case Role::kNative: return rgb(245, 135 + shade, 80);
    case Role::kInlined: return rgb(245, 200 + shade / 2, 130);
    case Role::kKernel: return rgb(125, 160 + shade, 235);
    case Role::kGenerated: return rgb(110 + shade, 205, 120);
    case Role::kLabel: return rgb(200, 165 + shade / 2, 235);
    case Role::kMarker: return rgb(240, 95, 95);
    default: return rgb(205, 205, 205);
  }
}

std::string ColorOf(const Change& change) {
  const double share = static_cast<double>(change.size()) /
                       static_cast<double>(std::max<uint64_t>({change.before, change.after, 1}));
  const auto light =
      static_cast<int>(change.IsBeyondNoise() ? 190 - 120 * share : 232 - 14 * share);
  const int strong = change.IsBeyondNoise() ? 255 : 232;
  return fmt::format("#{:02x}{:02x}{:02x}", change.after > change.before ? strong : light, light,
                     change.after < change.before ? strong : light);
}

struct BoxLook {
  std::string name;
  std::string details;
  std::string color;
};

// A tree whose root is node zero.
struct FlameTree {
  std::function<std::vector<std::pair<std::string, uint32_t>>(uint32_t)> children_by_name;
  std::function<uint64_t(uint32_t)> width;
  std::function<BoxLook(uint32_t)> look;
};

// Siblings stand in the order of their names, so that two graphs can be compared.
std::vector<Box> LayOut(const FlameTree& tree, double scale, bool& is_whole) {
  std::vector<Box> boxes = {{}};
  for (size_t i = 0; i < boxes.size(); ++i) {
    auto [node, depth, left] = boxes[i];
    std::vector<std::pair<std::string, uint32_t>> children = tree.children_by_name(node);
    std::ranges::sort(children);
    for (const auto& [name, child] : children) {
      const uint64_t total = tree.width(child);
      const bool shows = static_cast<double>(total) * scale >= kNarrowest;
      if (shows) boxes.push_back({child, depth + 1, left});
      is_whole &= shows || total == 0;
      left += total;
    }
  }
  return boxes;
}

std::string DrawFlames(const FlameTree& tree, std::string_view title) {
  const double scale =
      (kWidth - 2 * kMargin) / static_cast<double>(std::max<uint64_t>(tree.width(0), 1));
  bool is_whole = true;
  const std::vector<Box> boxes = LayOut(tree, scale, is_whole);
  const size_t bottom = kTitleHeight + boxes.back().depth * kRowHeight;
  std::string svg = fmt::format(
      R"(<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" font-family="monospace" font-size="12" data-whole="{3}">
<style>g:hover rect {{ stroke: black }}</style>
<rect width="100%" height="100%" fill="white"/>
<text x="50%" y="24" text-anchor="middle" font-size="16">{2}</text>
)",
      kWidth, bottom + 2 * kRowHeight, Escaped(title), is_whole);
  for (const auto& [id, depth, left] : boxes) {
    const auto [name, details, color] = tree.look(id);
    const double x = kMargin + static_cast<double>(left) * scale;
    const double width = static_cast<double>(tree.width(id)) * scale;
    const size_t y = bottom - depth * kRowHeight;
    svg += fmt::format(
        R"(<g data-letters="{}"><title>{} {}</title><rect x="{:.2f}" y="{}" width="{:.2f}" height="{}" rx="2" fill="{}"/>)",
        CharactersOf(name).size(), Escaped(name), Escaped(details), x, y, width, kRowHeight - 1,
        color);
    if (const auto letters = static_cast<size_t>(width / kLetterWidth); letters > 3) {
      svg += fmt::format(R"(<text x="{:.2f}" y="{}">{}</text>)", x + 3, y + 12,
                         Escaped(name, letters - 1));
    }
    svg += "</g>\n";
  }
  // It adds zoom and search. Each box's title starts with its name, of as many characters as it
  // says.
  return fmt::format("{}<script>{}</script>\n</svg>\n", svg,
                     absl::StrReplaceAll(std::string(FindPageFile("svg.js")->content),
                                         {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}}));
}

}  // namespace

std::string FlameGraphSvg(GroupTree& tree, std::string_view title) {
  const auto children = [&](uint32_t node) {
    std::vector<std::pair<std::string, uint32_t>> named;
    for (const auto child : tree.ChildrenOf(node)) named.emplace_back(tree.NameOf(child), child);
    return named;
  };
  const auto look = [&](uint32_t node) {
    const Symbol symbol = tree.FrameOf(node);
    return BoxLook{
        symbol.Decorated(),
        fmt::format("({}, {:.2f}%){}", tree.view().weight().Labelled(tree.WeightOf(node)),
                    Percent(tree.WeightOf(node), tree.WeightOf(GroupTree::kRoot)),
                    symbol.module.empty() ? "" : " in " + symbol.module),
        ColorOf(symbol)};
  };
  return DrawFlames({children, [&](uint32_t node) { return tree.WeightOf(node); }, look}, title);
}

std::string FlameGraphSvg(const Difference& difference, const Weight& weight) {
  const CallPaths& paths = difference.paths();
  const auto name_of = [&](PathId id) {
    return id == CallPaths::kEmpty ? "all" : paths.symbols()[paths.nodes()[id].symbol].name;
  };
  std::vector<std::vector<PathId>> callees(paths.nodes().size());
  for (PathId id = 1; id < callees.size(); ++id) callees[paths.nodes()[id].caller].push_back(id);
  const auto children = [&](uint32_t node) {
    std::vector<std::pair<std::string, uint32_t>> named;
    for (const PathId child : callees[node]) named.emplace_back(name_of(child), child);
    return named;
  };
  const auto look = [&](uint32_t node) {
    const Change& change = difference.calls()[node];
    return BoxLook{name_of(node),
                   fmt::format("(from {} to {}, {})", weight.Text(change.before),
                               weight.Labelled(change.after), VerdictOn(change)),
                   ColorOf(change)};
  };
  const auto width = [&](uint32_t node) {
    return difference.calls()[node].before + difference.calls()[node].after;
  };
  return DrawFlames({children, width, look}, "Red grew and blue shrank; grey is within noise");
}

}  // namespace cairn
