// C++ with exceptions, virtual bases, templates and lambdas. It includes nothing, so any target fits.
namespace shapes {
inline namespace v1 {
enum class Unit : unsigned long long { Metre, Largest = ~0ull };

struct Error {
  virtual ~Error();
  virtual const char *what() const noexcept { return "error"; }
};

struct Counted {
  static int alive;
  static constexpr int most = 10;
  Counted() { if (++alive > most) throw Error(); }
  virtual ~Counted() { --alive; }
};

struct Shape : virtual Counted {
  virtual double area() const = 0;
  virtual void log(const char *, ...);
};

struct Named {
  virtual const char *name() const & { return "shape"; }
};

template <class T, int Sides, template <class> class Box, class... Rest> struct Polygon final : Shape, protected Named {
  Box<T> side;
  explicit Polygon(T length) : side{length} {}
  double area() const override { return side.value * side.value * Sides; }
  const char *name() const & override { return "polygon"; }
};
} // namespace v1
} // namespace shapes

template <class T> struct Plain { T value; };
using namespace shapes;
using shapes::Unit;
int Counted::alive;
void risky(Shape &, Unit);
double (Shape::*measure)() const = &Shape::area;

template <class F> static auto guarded(F run) noexcept -> decltype(run()) { return run(); }

double total(int count, decltype(nullptr)) {
  static Polygon<float, 4, Plain, int, char> square(2);
  double sum = 0;
  for (int i = 0; i < count; i++) {
    try {
      Polygon<int, 3, Plain> triangle(i);
      risky(triangle, Unit::Largest);
      sum += (triangle.*measure)() + guarded([&, i] { risky(square, Unit::Metre); return square.area() * i; });
    } catch (const Error &error) {
      if (*error.what()) throw;
    } catch (...) {
      delete new Polygon<int, 3, Plain>(count);
    }
  }
  return dynamic_cast<Shape *>(static_cast<Counted *>(&square)) ? sum : -sum;
}
