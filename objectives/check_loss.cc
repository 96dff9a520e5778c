#include <wick/objectives/check_loss.h>

#include <wick/objectives/detail/loss_checks.h>

namespace wick {
namespace detail {
namespace {

/// What `action` throws, if anything.
std::optional<std::string> failure_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const c10::Error& error) {
    return error.what_without_backtrace();
  } catch (const std::exception& error) {
    return error.what();
  }
  return std::nullopt;
}

bool check_finite_terms(const LossProbe& probe, Findings& findings) {
  const size_t known = findings.size();
  for (const auto& [key, term] : probe.terms()) {
    if (term.isfinite().item<bool>()) continue;
    findings.push_back(c10::str("\"", key, "\" is ", term.item<double>(),
                                ". Look for a logarithm of 0, a division by 0, or such a value in "
                                "the batch."));
  }
  return findings.size() == known;
}

bool check_repeats(const LossProbe& probe, Findings& findings) {
  const TensorDict first = probe.terms(), second = probe.terms();
  for (const auto& [key, term] : first) {
    const double a = term.item<double>(), b = second.at(key).item<double>();
    if (std::abs(a - b) <= 1e-12 * (1 + std::abs(a))) continue;
    findings.push_back(c10::str("\"", key, "\" is ", a, " and then ", b,
                                " from the same saved state. Draw from rng() or noise(), and "
                                "expose everything else that changes."));
    return false;
  }
  return true;
}

void check_rows(const LossProbe& probe, const Operations& log, Findings& findings) {
  if (probe.batch().dim() == 0) return;
  const int64_t rows = distinctive_size(log);
  std::vector<int64_t> picks(rows);
  for (int64_t i = 0; i < rows; ++i) picks[i] = i % probe.batch().batch_size()[0];
  Operations resized;
  const auto failure =
      failure_of([&] { logged_forward(probe.loss(), probe.rewind().take(picks), resized); });
  check_row_pairs(resized, rows, findings);
  if (!failure) return;
  findings.push_back(c10::str("forward runs on the batch size ", probe.batch().batch_size(),
                              ", but not on ", rows,
                              " rows. Rows may be broadcast against another dimension of equal "
                              "size; if the size is fixed, set allow_row_pairs. The error: ",
                              *failure));
}

void check_in_double(const LossProbe& probe, const Storages& before_move,
                     const CheckLossOptions& options, Findings& findings) {
  Operations log;
  const auto failure = failure_of([&] { logged_forward(probe.loss(), probe.rewind(), log); });
  const std::vector<StrayTensor> strays = stray_tensors(probe.loss(), before_move, log);
  if (!options.allow_unregistered) report_strays(strays, findings);
  if (failure) {
    findings.push_back(
        "forward fails once the loss and the batch are float64 on the CPU. Make tensors with the "
        "options() of others, not with a fixed type or device. The error: " +
        *failure);
    return;
  }
  if (!options.allow_row_pairs) check_rows(probe, log, findings);
  if (!check_finite_terms(probe, findings)) return;
  check_parameter_gradients(probe, options, findings);
  check_target_keys(probe, options, findings);
  if (!options.allow_learning_from_next) check_next_step(probe, options, findings);

  // Weights that stayed behind are too coarse for differences, and their gradients out of reach.
  const auto learns = [](const StrayTensor& stray) { return stray.tensor.requires_grad(); };
  if (std::ranges::any_of(strays, learns) || !check_repeats(probe, findings)) return;
  check_backward(probe, options, findings);
  check_finite_differences(probe, options, findings);
}

Findings find_loss_faults(const LossProbe& given, const CheckLossOptions& options) {
  Findings findings;
  const Storages before_move = check_inputs(given, findings);
  const torch::Device host(torch::kCPU);
  const DeviceScope on_host(host);
  given.rewind();
  given.loss().to(host);
  given.loss().to(torch::kDouble);
  const LossProbe precise(given.loss(), given.batch().to(host).to(torch::kDouble));
  if (const auto failure =
          failure_of([&] { check_in_double(precise, before_move, options, findings); })) {
    findings.push_back("The gradients could not be taken. The error: " + *failure);
  }
  return findings;
}

}  // namespace
}  // namespace detail

void check_loss(LossModule& loss, const TensorDict& batch, const CheckLossOptions& options) {
  TORCH_CHECK_VALUE(batch.numel() > 0, "check_loss: the batch has no steps: its size is ",
                    batch.batch_size(), ".");
  TORCH_CHECK_VALUE(options.tolerance > 0 && options.directions >= 0,
                    "check_loss: tolerance must be positive and directions cannot be negative, "
                    "found ",
                    options.tolerance, " and ", options.directions, ".");
  const FastPathScope operators_only(false);
  const torch::AutoGradMode with_grad(true);
  const detail::LossProbe given(loss, batch);
  detail::Findings findings;
  try {
    findings = detail::find_loss_faults(given, options);
  } catch (...) {
    given.restore();
    throw;
  }
  given.restore();
  TORCH_CHECK_VALUE(findings.empty(), "check_loss found ", findings.size(),
                    findings.size() == 1 ? " fault" : " faults", " in ", loss.name(), ":\n - ",
                    c10::Join("\n - ", findings));
}

}  // namespace wick
