#include "runtime/script/restarts.h"

#include <gtest/gtest.h>

namespace millrace {
namespace {

TEST(Restarts, ForgetsFailuresOutsideTheWindow) {
  Restarts restarts({.restarts = 2, .window_millis = 100, .first_delay_millis = 5, .longest_delay_millis = 5}, 0);
  EXPECT_EQ(restarts.after_failure(0, 0), 5);
  EXPECT_EQ(restarts.after_failure(50, 0), 5);
  EXPECT_EQ(restarts.after_failure(101, 0), 5);
  EXPECT_EQ(restarts.after_failure(150, 0), std::nullopt);
}

TEST(Restarts, DelaysGrowToTheLongestAndStartOverAfterAHealthyRun) {
  Restarts restarts({.restarts = 4,
                     .healthy_millis = 1000,
                     .first_delay_millis = 10,
                     .longest_delay_millis = 50,
                     .multiplier = 2,
                     .jitter = 0.5},
                    0);
  EXPECT_EQ(restarts.after_failure(0, -1), 10);
  EXPECT_EQ(restarts.after_failure(10, 1), 30);
  EXPECT_EQ(restarts.after_failure(40, 0), 40);
  EXPECT_EQ(restarts.after_failure(80, 1), 50);
  EXPECT_EQ(restarts.after_failure(1130, 0), 10);
}

}  // namespace
}  // namespace millrace
