#include "connectors/postgres/protocol/password.h"

#include <gtest/gtest.h>

#include "connectors/postgres/protocol/wire.h"

namespace millrace::postgres {
namespace {

// The salts are those of two verifiers for this password in openGauss's regression tests.
constexpr std::string_view kPassword = "gauss@123";
constexpr std::string_view kSalt10000 = "fd063ca2fa3716f5a0db1b60879cac866284b81c1c9f8258138613991c567c7c";
constexpr std::string_view kSalt2048 = "53c72feddf77df9a38f48724531cf74be113f35eaa5c944275d634ed6b4e1225";

std::string answer(std::string_view salt, const std::string& tail) {
  return gauss_answer(GaussHash::kSha256, "", kPassword,
                      number_bytes<int32_t>(2) + std::string(salt) + "0a1b2c3d" + tail);
}

TEST(GaussLogin, UsesTheCountThatTheServerSends) {
  EXPECT_EQ(answer(kSalt10000, number_bytes<int32_t>(10'000)),
            "7cddccef5b6b2078e41a8e784f5e85ade1010b5c40aa85a1df79f8e54b9bae62");
}

TEST(GaussLogin, AssumesACountInOlderForms) {
  constexpr std::string_view kProof = "5f3ee4839603b72a69dd29fb2e0b59ac0a5d6b6bd2c5a9369713824e91d7eacf";
  EXPECT_EQ(answer(kSalt2048, ""), kProof);
  EXPECT_EQ(answer(kSalt2048, "d0e3b6ae4d2d248aa8331a3da636c806dfeeea8c90f158c08f8c769a9a43297e"), kProof);
}

TEST(GaussLogin, AnswersTheMd5Form) {
  EXPECT_EQ(gauss_md5_answer(kPassword, std::string(kSalt2048) + "\1\2\3\4"), "md551298938ae8df10946a1dea89f7c7181");
  EXPECT_EQ(gauss_md5_answer(kPassword, std::string(kSalt10000) + "\1\2\3\4", 10'000),
            "md58a377d58ccede4a3665101139ecdcee4");
}

TEST(GaussLogin, RefusesBadRequests) {
  EXPECT_THROW(answer(kSalt2048, number_bytes<int32_t>(kMaxIterations + 1)), Error);
  EXPECT_THROW(answer(kSalt2048, number_bytes<int32_t>(-1)), Error);
  EXPECT_THROW(answer("00", ""), Error);
  EXPECT_THROW(answer(std::string(64, 'z'), ""), Error);
  EXPECT_THROW(gauss_md5_answer(kPassword, "short"), Error);
}

TEST(Scram, FollowsTheExampleOfRfc7677) {
  Scram scram("user", "rOprNGfwEbeRWgbNEkqO", "");
  EXPECT_FALSE(scram.verify(""));
  EXPECT_EQ(scram.first_message(), "n,,n=user,r=rOprNGfwEbeRWgbNEkqO");
  EXPECT_EQ(
      scram.answer("pencil", "r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096"),
      "c=biws,r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=");
  EXPECT_TRUE(scram.verify("v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="));
  EXPECT_FALSE(scram.verify("v=7rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="));
}

TEST(Scram, RefusesAChallengeForAnotherNonce) {
  EXPECT_THROW(Scram("", "mine", "").answer("pencil", "r=other,s=AAAA,i=1"), Error);
}

}  // namespace
}  // namespace millrace::postgres
