#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/query/condition.h"
#include "analysis/query/view.h"
#include "analysis/transform/frame_choice.h"
#include "cli/output.h"
#include "cli/subcommand.h"
#include "formats/store.h"

namespace cairn {

inline constexpr std::string_view kDefaultRecording = "profile.cairn";

// A command that opens one recording, and takes the selection flags.
class ReadingCommand : public Subcommand {
 public:
  void Declare(Arguments& arguments) final;
  int Run() override;

 protected:
  virtual void DeclareOwn(Arguments& /*arguments*/) {}
  virtual void Present(const Profile& profile, Output& out) = 0;
  // Declares the positional argument that names the recording.
  virtual void DeclareFile(Arguments& arguments, std::string& path);
  // Throws a UsageError, before any file is read.
  virtual void CheckUsage() const {}
  // False if the command judges the stacks as they were recorded.
  virtual bool TakesTransforms() const { return true; }
  // True if the command applies them itself; they are then left in `selection_`.
  virtual bool DefersTransforms() const { return false; }
  // True if --where and --focus must leave all other kinds of event as they are.
  virtual bool SelectsOnlyChosenEvents() const { return false; }
  // For when --event is not given. With an empty name, the view chooses.
  virtual std::string UsualEvents(const Profile& /*profile*/) const { return ""; }
  virtual bool MakesWallEvents() const { return true; }
  virtual bool TakesNegativeWeights() const { return false; }
  // See WarnIfNameMisleads.
  virtual std::string_view WrittenFormat() const { return json_ ? "json" : "text"; }
  // Comes before --where and wall time change the profile, if they do.
  virtual void NoteUnchanged(const Profile& /*profile*/) {}
  // The recording that Present gets.
  virtual std::string FirstPath() const { return path_; }
  virtual TimeRange FirstRange() const { return AskedRange(); }

  // Times that are printed can be given to another command only if they count from the same origin.
  virtual StoreOrigin OriginOfStore() const { return StoreOrigin::kOldestSegment; }

  // For when --frames is not given. With an empty name, all frames stay.
  virtual std::string UsualFrames() const {
    return TakesTransforms() ? FrameChoiceNames().front() : "";
  }

  // Opens a recording and applies the transforms. Until the next call, Select is for this one.
  Profile Open(const std::string& path, TimeRange range);
  // As --from and --to give it.
  TimeRange AskedRange() const {
    return {from_.value_or(Moment()), to_.value_or(Moment{kEndOfTime})};
  }
  const std::string& path() const { return path_; }
  const std::vector<std::string>& conditions() const { return where_; }

  // The selected events. If there are none, it says why on standard error.
  View Select(const Profile& profile) const;
  void ExplainEmpty(const Profile& profile) const;
  // Throws an Error, with near matches, unless the pattern names a function.
  static void RequireFunction(const Profile& profile, const std::string& pattern);
  // The flags that leave out events or change stacks, as they were given.
  std::string DescribeSelection() const;
  // Such as "1,234 samples of Profile".
  static std::string Describe(const View& view, uint64_t total);

  Selection selection_;
  std::string frames_;  // Empty unless it was given.
  bool json_ = false;
  std::vector<std::string> symbol_folders_;
  std::string output_;
  int status_ = 0;

 private:
  void ApplyTransforms(Profile& profile);
  void ApplyConditions(Profile& profile);

  std::vector<std::string> where_;
  std::vector<Condition> conditions_;
  std::string path_{kDefaultRecording};
  Selection asked_;  // With the transforms, which `selection_` no longer has.
  std::string why_empty_;
  std::optional<Moment> from_;
  std::optional<Moment> to_;
};

}  // namespace cairn
