/* The exported policy in control of a cart, with no part of Wick. The cart is simulated here, and
 * the program prints how much of the last four seconds its pole was upright, over 100 trials. */
#include <stdio.h>
#include <stdlib.h>

#include "policy.h"

static float sensor(double value) { return (float)(value + 0.3 * (2.0 * rand() / RAND_MAX - 1)); }

int main(void) {
  const double seconds = 0.04, length = 0.6, motor = 10;
  int upright = 0;
  for (int trial = 0; trial < 100; ++trial) {
    double place = 0, speed = 0, angle = 3.14, spin = 0;
    for (int step = 0; step < 200 && fabs(place) < 2.4; ++step) {
      const float sensors[POLICY_SENSORS_SIZE] = {sensor(place), sensor(speed / 3),
                                                  sensor(cos(angle)), sensor(sin(angle)),
                                                  sensor(spin / 5)};
      float action[POLICY_ACTION_SIZE];
      policy_act(sensors, action);

      const double push = motor * action[0];
      speed += seconds * push;
      spin += seconds * (9.8 * sin(angle) - push * cos(angle)) / length;
      place += seconds * speed;
      angle += seconds * spin;
      upright += step >= 100 && cos(angle) > 0.9;
    }
  }
  printf("upright %.2f\n", upright / 10000.0);
  return 0;
}
