// What only a hosted program has: exceptions, virtual tables, constructors and thread-local variables.
#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

extern "C" int bystander(int), grows(int);
extern "C" const char *stamp();
extern "C" int report(const char *what, int value) { return std::printf("%s %d\n", what, value); }

struct Shape {
  virtual ~Shape() = default;
  virtual double area() const = 0;
};

struct Square : Shape {
  double side = 1.5;
  double area() const override {
    if (side < 0)
      throw std::domain_error("negative side");
    return side * side * 0.75;
  }
};

thread_local int depth = 3;
static std::vector<std::string> seen{"start"};

int main(int count, char **words) {
  try {
    seen.emplace_back(words[count - 1]);
    Square square;
    square.side -= count;
    std::printf("%s %f\n", stamp(), static_cast<Shape &>(square).area());
  } catch (const std::domain_error &error) {
    std::fputs(error.what(), stderr);
  } catch (...) {
    return ++depth;
  }
  return bystander(count) + grows(count);
}
