-- Doubles, the edges of Int, and a numeric type of one's own.
import Data.Bits
default (Int, Double)

data Complex = Complex !Double !Double deriving (Eq, Show)

instance Num Complex where
  Complex a b + Complex c d = Complex (a + c) (b + d)
  Complex a b * Complex c d = Complex (a * c - b * d) (a * d + b * c)
  negate (Complex a b) = Complex (-a) (-b)
  abs z = Complex (magnitude z) 0
  signum z = z * Complex (1 / magnitude z) 0
  fromInteger n = Complex (fromInteger n) 0

magnitude (Complex a b) = sqrt (a * a + b * b)

escapeTime c = length (takeWhile ((< 2) . magnitude) (take 8 (iterate (\z -> z * z + c) 0)))

within epsilon (a : b : rest) = if abs (a - b) < epsilon then b else within epsilon (b : rest)

integral :: Int -> (Double -> Double) -> Double -> Double
integral steps f end = width * sum [f ((fromIntegral i - 0.5) * width) | i <- [1 .. steps]]
  where width = end / fromIntegral steps

main = do
  size <- readLn
  let scale i = 3 * fromIntegral i / fromIntegral size
  putStr (unlines [[" .,:;-=+#" !! escapeTime (Complex (scale x - 2) (scale y)) | x <- [0 .. size]] | y <- [0 .. 2]])
  print (within 1e-12 (iterate (\x -> (x + 2 / x) / 2) 1), integral size (\x -> 4 / (1 + x * x)) 1)
  print (round (1e9 * integral size sin pi), floor (1e6 * exp (log 2 ** 2)))
  print (Complex 0 1 ^ 2, 3 - Complex 1.5 2)
  print [0.1 + 0.2, 100, 1e7, 0.05, -0.0, 1 / 0, 0 / 0, 5.0e-324, 1234567.125]
  print [(floor x, ceiling x, round x) | x <- [-2.5, -0.5, 1.5, 2.5]]
  print [(divMod a b, quotRem a b) | a <- [7, -7], b <- [2, -2]]
  print (minBound :: Int, maxBound + (1 :: Int), [shiftL 1 40, shiftR (-9) 1, 3 ^ 39 `xor` 5 .|. 2 :: Int])
  print ([0.1, 0.2 .. 0.5], [1 .. 2.5], [3, 2.25 .. 1], 0o17 + 0X1f :: Int)
