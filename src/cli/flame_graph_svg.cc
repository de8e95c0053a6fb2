#include "cli/flame_graph_svg.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <utf8.h>

#include <algorithm>

#include "base/text.h"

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

// The first `most` characters, as XML. That allows all of UTF-8 but U+FFFE and U+FFFF.
std::string Escaped(std::string_view name, size_t most = SIZE_MAX) {
  std::u32string characters = utf8::utf8to32(ValidUtf8(Printable(name)));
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

// Siblings stand in the order of their names, so that two graphs can be compared.
std::vector<Box> LayOut(GroupTree& tree, double scale) {
  std::vector<Box> boxes = {{}};
  for (size_t i = 0; i < boxes.size(); ++i) {
    auto [node, depth, left] = boxes[i];
    std::vector<std::pair<std::string, GroupTree::GroupId>> children;
    for (const auto child : tree.ChildrenOf(node)) children.emplace_back(tree.NameOf(child), child);
    std::ranges::sort(children);
    for (const auto& [name, child] : children) {
      const uint64_t total = tree.WeightOf(child);
      if (static_cast<double>(total) * scale >= kNarrowest)
        boxes.push_back({child, depth + 1, left});
      left += total;
    }
  }
  return boxes;
}

}  // namespace

std::string FlameGraphSvg(GroupTree& tree, std::string_view title) {
  const Weight& weight = tree.view().weight();
  const uint64_t whole = tree.WeightOf(GroupTree::kRoot);
  const double scale = (kWidth - 2 * kMargin) / static_cast<double>(std::max<uint64_t>(whole, 1));
  const std::vector<Box> boxes = LayOut(tree, scale);
  const size_t bottom = kTitleHeight + boxes.back().depth * kRowHeight;
  std::string svg = fmt::format(
      R"(<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" font-family="monospace" font-size="12">
<style>g:hover rect {{ stroke: black }}</style>
<rect width="100%" height="100%" fill="white"/>
<text x="50%" y="24" text-anchor="middle" font-size="16">{2}</text>
)",
      kWidth, bottom + 2 * kRowHeight, Escaped(title));
  for (const auto& [id, depth, left] : boxes) {
    const uint64_t total = tree.WeightOf(id);
    const Symbol symbol = tree.FrameOf(id);
    const std::string name = symbol.Decorated();
    const double x = kMargin + static_cast<double>(left) * scale;
    const double width = static_cast<double>(total) * scale;
    const size_t y = bottom - depth * kRowHeight;
    svg += fmt::format(
        R"(<g><title>{} ({} {}, {:.2f}%){}</title><rect x="{:.2f}" y="{}" width="{:.2f}" height="{}" rx="2" fill="{}"/>)",
        Escaped(name), WithCommas(weight.Shown(total)), weight.unit(), Percent(total, whole),
        symbol.module.empty() ? "" : " in " + Escaped(symbol.module), x, y, width, kRowHeight - 1,
        ColorOf(symbol));
    if (const auto letters = static_cast<size_t>(width / kLetterWidth); letters > 3) {
      svg += fmt::format(R"(<text x="{:.2f}" y="{}">{}</text>)", x + 3, y + 12,
                         Escaped(name, letters - 1));
    }
    svg += "</g>\n";
  }
  return svg + "</svg>\n";
}

}  // namespace cairn
