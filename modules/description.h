#pragma once
#include <wick/core/fields.h>
#include <wick/core/random.h>
#include <wick/core/spec.h>
#include <wick/modules/keyed.h>

namespace wick {

namespace detail {
struct DescriptionNode;
}

/// What a policy file says of one layer: all that is needed to build it again with blank weights.
/// Dots in a key separate levels. Reading a key that is absent, or of another type, throws.
class Description {
 public:
  explicit Description(detail::DescriptionNode& node) : node_(node) {}

  void set(const std::string& key, bool value);
  void set(const std::string& key, int64_t value);
  void set(const std::string& key, double value);
  void set(const std::string& key, const std::string& value);
  void set(const std::string& key, const char* value) { set(key, std::string(value)); }
  void set(const std::string& key, const std::vector<int64_t>& values);
  void set(const std::string& key, const std::vector<std::string>& values);
  void set(const std::string& key, const Keys& keys);
  void set(const std::string& key, const Spec& spec);
  /// A layer inside this one, which is described by its own registration.
  void set_layer(const std::string& key, const torch::nn::Module& layer);
  void set_layers(const std::string& key, const Sequence::Stages& layers);
  /// Every field of a table, under its own name.
  void set_fields(const Fields& fields);

  bool has(const std::string& key) const;
  bool flag(const std::string& key) const;
  int64_t integer(const std::string& key) const;
  double number(const std::string& key) const;
  std::string text(const std::string& key) const;
  std::vector<int64_t> integers(const std::string& key) const;
  std::vector<std::string> texts(const std::string& key) const;
  Keys keys(const std::string& key) const;
  Spec spec(const std::string& key) const;
  Network layer(const std::string& key) const;
  Sequence::Stages layers(const std::string& key) const;
  /// Reads and checks the fields. One that is absent keeps its value, so a layer may gain options.
  void read_fields(const Fields& fields) const;

  /// Call it before making `rows` × `columns` weights. It throws if the file does not hold that
  /// many, so that a damaged one cannot ask for all of the memory.
  void claim_weights(int64_t rows, int64_t columns = 1) const;

 private:
  detail::DescriptionNode& node_;
};

}  // namespace wick
