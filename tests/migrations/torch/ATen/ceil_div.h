#pragma once
namespace at {
template <class T> T ceil_div(T dividend, T divisor);
}
