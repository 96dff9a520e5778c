#include <wick/core/safetensors.h>

#include <tests/support/testing.h>

namespace wick {
namespace {

Safetensors parse_file_text(const std::string& bytes) {
  return parse_safetensors(std::as_bytes(std::span(bytes.data(), bytes.size())));
}

/// A file as the format lays it out: the header's size, the header and the data.
std::string file_with_header(const std::string& header, const std::string& data) {
  const uint64_t size = header.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + header + data;
}

std::string header_entry(const std::string& name, const std::string& dtype,
                         const std::string& shape, const std::string& offsets) {
  return "\"" + name + "\":{\"dtype\":\"" + dtype + "\",\"shape\":" + shape +
         ",\"data_offsets\":" + offsets + "}";
}

Safetensors small_contents() {
  Safetensors contents;
  contents.tensors["weight"] = torch::tensor({1.5, -2.0, 3.0});
  return contents;
}

std::string saved_bytes(const Safetensors& contents) {
  const test::TempDir folder;
  save_safetensors(folder / "file.safetensors", contents);
  return test::read_file(folder / "file.safetensors");
}

void expect_round_trip(const Safetensors& contents) {
  const test::TempDir folder;
  const auto path = folder / "file.safetensors";
  save_safetensors(path, contents);
  for (const Safetensors& read : {load_safetensors(path), parse_file_text(test::read_file(path))}) {
    ASSERT_EQ(read.tensors.size(), contents.tensors.size());
    for (const auto& entry : contents.tensors) {
      const torch::Tensor& tensor = read.tensors.at(entry.first);
      EXPECT_EQ(tensor.scalar_type(), entry.second.scalar_type()) << entry.first;
      EXPECT_TRUE(test::close(tensor, entry.second, 0)) << entry.first;
    }
    for (const auto& entry : contents.metadata) {
      EXPECT_EQ(read.metadata.at(entry.first), entry.second);
    }
  }
}

TEST(Safetensors, RoundTripsEveryType) {
  Safetensors contents;
  contents.metadata["note"] = "two\nlines, \"quoted\"";
  for (const torch::Dtype dtype :
       {torch::kDouble, torch::kFloat, torch::kHalf, torch::kBFloat16, torch::kLong, torch::kInt,
        torch::kShort, torch::kChar, torch::kUInt64, torch::kUInt32, torch::kUInt16, torch::kByte,
        torch::kBool}) {
    contents.tensors[c10::toString(dtype)] = torch::arange(15).reshape({3, 5}).to(dtype);
  }
  expect_round_trip(contents);
}

TEST(Safetensors, RoundTripsAwkwardLayouts) {
  Safetensors contents;
  expect_round_trip(contents);
  const torch::Tensor grid = torch::arange(12.0).reshape({3, 4});
  contents.tensors["transposed"] = grid.t();
  contents.tensors["column"] = grid.select(1, 2);
  contents.tensors["last_row"] = grid[2];
  contents.tensors["expanded"] = grid[0].expand({2, 4});
  contents.tensors["scalar"] = torch::tensor(2.5);
  contents.tensors["empty"] = torch::zeros({2, 0, 3});
  contents.tensors["trainable"] = torch::ones({2}, torch::requires_grad());
  contents.tensors["several_pieces"] = torch::arange(6e5, torch::kDouble).view({1, 600, 1000}).mT();
  expect_round_trip(contents);
}

TEST(Safetensors, TheSameContentsGiveTheSameBytes) {
  Safetensors strided = small_contents();
  const torch::Tensor weight = strided.tensors.at("weight");
  strided.tensors["weight"] = torch::stack({weight, weight}, 1).select(1, 0);
  EXPECT_EQ(saved_bytes(small_contents()), saved_bytes(small_contents()));
  EXPECT_EQ(saved_bytes(strided), saved_bytes(small_contents()));
}

TEST(Safetensors, ReadsAnUnalignedFileWithoutAChecksum) {
  const std::string header = "{" + header_entry("a", "U8", "[1]", "[0,1]") + "," +
                             header_entry("b", "I16", "[2]", "[1,5]") + "}";
  for (const char* padding : {"", " "}) {
    const Safetensors read =
        parse_file_text(file_with_header(header + padding, "\x07\x01\x02\xff\xff"));
    EXPECT_TRUE(test::close(read.tensors.at("a"), {7}));
    EXPECT_TRUE(test::close(read.tensors.at("b"), {513, -1}));
  }
}

TEST(Safetensors, WritingToALoadedTensorLeavesTheFileAlone) {
  const test::TempDir folder;
  save_safetensors(folder / "file", small_contents());
  load_safetensors(folder / "file").tensors.at("weight").zero_();
  EXPECT_TRUE(test::close(load_safetensors(folder / "file").tensors.at("weight"), {1.5, -2, 3}));
}

TEST(Safetensors, ReadsEightBitFloats) {
  // 0 0111 100 is 2^0 · 1.5 with four bits of exponent, and 0 01111 00 is 2^0 with five.
  for (const auto& [type, value] : {std::pair("F8_E4M3", 1.5), std::pair("F8_E5M2", 1.0)}) {
    const std::string header = "{" + header_entry("a", type, "[1]", "[0,1]") + "}";
    const Safetensors read = parse_file_text(file_with_header(header, std::string(1, 0x3C)));
    EXPECT_EQ(read.tensors.at("a").to(torch::kDouble).item<double>(), value) << type;
  }
}

TEST(Safetensors, ACutOrMissingFileIsAnError) {
  const std::string bytes = saved_bytes(small_contents());
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_TRUE(test::throws([&] { parse_file_text(bytes.substr(0, size)); }, {"damaged"})) << size;
  }
  const test::TempDir folder;
  test::write_file(folder / "half", bytes.substr(0, bytes.size() / 2));
  test::write_file(folder / "blank", "");
  for (const char* name : {"half", "blank", "absent"}) {
    const std::string path = (folder / name).string();
    EXPECT_TRUE(test::throws([&] { load_safetensors(path); }, {path}));
  }
}

TEST(Safetensors, AFlippedBitIsNoticed) {
  const std::string bytes = saved_bytes(small_contents());
  // Renaming the checksum leaves a valid file that has none.
  const std::string label = "wick.crc32c";
  const size_t label_start = bytes.find(label);
  ASSERT_NE(label_start, std::string::npos);
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (i >= label_start && i < label_start + label.size()) continue;
    std::string flipped = bytes;
    flipped[i] = static_cast<char>(flipped[i] ^ (1 << (i % 8)));
    EXPECT_TRUE(test::throws([&] { parse_file_text(flipped); }, {"damaged"})) << "byte " << i;
  }
}

TEST(Safetensors, ALyingHeaderIsAnError) {
  const auto lone = [](const char* dtype, const char* shape, const char* offsets) {
    return "{" + header_entry("a", dtype, shape, offsets) + "}";
  };
  const std::string overlapping = "{" + header_entry("a", "U8", "[8]", "[0,8]") + "," +
                                  header_entry("b", "U8", "[4]", "[4,8]") + "}";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {lone("F32", "[3]", "[0,8]"), "does not match its offsets"},
      {lone("F32", "[2]", "[8,0]"), "does not match its offsets"},
      {lone("F32", "[4]", "[0,16]"), "describes 16 bytes"},
      {lone("F32", "[1]", "[0,4]"), "describes 4 bytes"},
      {lone("F32", "[1]", "[4,8]"), "gap"},
      {overlapping, "overlap"},
      {lone("F32", "[-2]", "[0,8]"), "not a count"},
      {lone("F32", "[2.0]", "[0,8]"), "not a count"},
      {lone("F32", "[4611686018427387906]", "[0,8]"), "impossible shape"},  // 8 bytes, mod 2⁶⁴.
      {lone("F32", "2", "[0,8]"), "malformed shape"},
      {lone("F32", "[2]", "[0]"), "malformed shape"},
      {lone("F33", "[2]", "[0,8]"), "unknown type F33"},
      {lone("BOOL", "[8]", "[0,8]"), "neither 0 nor 1"},
      {"{\"a\":{}}", "malformed"},
      {"{\"a\":", "malformed"},
      {"[]", "not a JSON object"},
      {std::string(1000, '['), "nested too deeply"}};
  for (const auto& c : cases) {
    const std::string bytes = file_with_header(c.first, "12345678");
    EXPECT_TRUE(test::throws([&] { parse_file_text(bytes); }, {"damaged", c.second})) << c.first;
  }
  EXPECT_TRUE(test::throws([] { parse_file_text(std::string(16, '\xff')); }, {"header claims"}));
}

TEST(Safetensors, SavingKeepsALinkAndThePermissionsAndNoOtherFileChanges) {
  const test::TempDir temp;
  test::write_file(temp / "real", "old");
  test::write_file(temp / "notes", "mine");
  const auto own = std::filesystem::perms::owner_read | std::filesystem::perms::owner_write;
  permissions(temp / "real", own);
  create_symlink(temp / "real", temp / "link");
  create_symlink(temp / "notes", temp / "real.tmp");
  save_safetensors(temp / "link", small_contents());
  EXPECT_EQ(test::read_file(temp / "real"), saved_bytes(small_contents()));
  EXPECT_EQ(status(temp / "real").permissions(), own);
  EXPECT_EQ(test::read_file(temp / "notes"), "mine");
}

TEST(Safetensors, AFailedSaveLeavesTheOldFile) {
  const test::TempDir folder;
  save_safetensors(folder / "file", small_contents());
  Safetensors bad;
  bad.tensors["wave"] = torch::zeros({2}, torch::kComplexFloat);
  EXPECT_TRUE(test::throws([&] { save_safetensors(folder / "file", bad); }, {"wave"}));
  EXPECT_EQ(test::read_file(folder / "file"), saved_bytes(small_contents()));
  EXPECT_TRUE(test::throws([&] { save_safetensors(folder / "absent/file", small_contents()); },
                           {"Could not write", "absent/file"}));
}

}  // namespace
}  // namespace wick
