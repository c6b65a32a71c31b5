// Prints output "y" of a model for an "x" of ones, and then the error for a missing input.
#include <cinter/cinter.h>

#include <iostream>

int main(int /*argc*/, char** argv) {
  const cinter::Model model = cinter::load(argv[1]);
  cinter::Stream stream(model, {{"h_next", "h"}});
  const auto outputs = stream.run({{"x", cinter::Tensor::from({1, 8}, std::vector(8, 1.0f))}});
  for (const float value : outputs.at("y").values<float>()) std::cout << value << ' ';
  try {
    model.run({});
  } catch (const cinter::InputError& error) {
    std::cerr << error.what();
  }
}
