-- Floating-point arithmetic on strict records: the Lorenz system by the Runge-Kutta method.
module Main (main) where

data Point = Point !Double !Double !Double deriving (Show)

along :: Point -> Double -> Point -> Point
along (Point x y z) time (Point u v w) = Point (x + time * u) (y + time * v) (z + time * w)

velocity :: Point -> Point
velocity (Point x y z) = Point (10 * (y - x)) (x * (28 - z) - y) (x * y - 8 / 3 * z)

step :: Double -> Point -> Point
step time here = along (along (along (along here (time / 6) a) (time / 3) b) (time / 3) c) (time / 6) d
  where
    a = velocity here
    b = velocity (along here (time / 2) a)
    c = velocity (along here (time / 2) b)
    d = velocity (along here time c)

orbit :: Int -> Point -> Point
orbit 0 here = here
orbit steps here = orbit (steps - 1) $! step 0.001 here

main :: IO ()
main = mapM_ (\start -> print (orbit 2000000 (Point start 1 1))) [1 .. 8]
