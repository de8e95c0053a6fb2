# A row of docs/accuracy.md, from a report of `cairn verify`.
.steps as $steps
| [$name, $steps, (.unwinders[] | "\(.right / $steps * 1e6 | floor / 1e4)%", .wrong), .fast_walker.different]
| "| \(join(" | ")) |"
