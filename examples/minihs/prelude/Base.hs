-- The files of this directory are one module, the Prelude. The compiler itself knows only lists, tuples and the names
-- of a few types and functions that syntax stands for.

infixr 9 .
infixl 9 !!
infixr 8 ^, **
infixl 7 *, /, `quot`, `rem`, `div`, `mod`, .&.
infixl 6 +, -, `xor`
infixr 6 <>
infixr 5 :, ++
infixl 5 .|.
infixl 8 `shiftL`, `shiftR`
infix 4 ==, /=, <, <=, >, >=, `elem`, `notElem`
infixl 4 <$>, <*>, <*, *>
infixr 3 &&
infixr 2 ||
infixl 1 >>, >>=
infixr 1 =<<
infixl 0 `on`
infixr 0 $, $!, `seq`

-- Machine values. An `operation` is one of Cmm's, a `ccall` is a C function, and a `prim` is a Cmm procedure.

data Int
data Double
data Char
data CInt
data Ptr

foreign import operation "add" addInt :: Int -> Int -> Int
foreign import operation "sub" subInt :: Int -> Int -> Int
foreign import operation "mul" mulInt :: Int -> Int -> Int
foreign import operation "quot" quotInt :: Int -> Int -> Int
foreign import operation "rem" remInt :: Int -> Int -> Int
foreign import operation "eq" eqInt :: Int -> Int -> Bool
foreign import operation "lt" ltInt :: Int -> Int -> Bool
foreign import operation "le" leInt :: Int -> Int -> Bool
foreign import operation "and" (.&.) :: Int -> Int -> Int
foreign import operation "or" (.|.) :: Int -> Int -> Int
foreign import operation "xor" xor :: Int -> Int -> Int
foreign import operation "shl" shlInt :: Int -> Int -> Int
foreign import operation "shra" shrInt :: Int -> Int -> Int
foreign import operation "fadd" addDouble :: Double -> Double -> Double
foreign import operation "fsub" subDouble :: Double -> Double -> Double
foreign import operation "fmul" mulDouble :: Double -> Double -> Double
foreign import operation "fquot" divDouble :: Double -> Double -> Double
foreign import operation "fneg" negateDouble :: Double -> Double
foreign import operation "fabs" absDouble :: Double -> Double
foreign import operation "fsqrt" sqrt :: Double -> Double
foreign import operation "feq" eqDouble :: Double -> Double -> Bool
foreign import operation "flt" ltDouble :: Double -> Double -> Bool
foreign import operation "fle" leDouble :: Double -> Double -> Bool
foreign import operation "i2f64" intToDouble :: Int -> Double
foreign import operation "f2i64" truncate :: Double -> Int
foreign import operation "sx64" ord :: Char -> Int
foreign import operation "lobits32" chr :: Int -> Char
foreign import operation "sx64" fromCInt :: CInt -> Int
foreign import operation "lobits32" toCInt :: Int -> CInt
foreign import ccall "sin" sin :: Double -> Double
foreign import ccall "cos" cos :: Double -> Double
foreign import ccall "atan" atan :: Double -> Double
foreign import ccall "exp" exp :: Double -> Double
foreign import ccall "log" log :: Double -> Double
foreign import ccall "pow" (**) :: Double -> Double -> Double
foreign import ccall "floor" floorDouble :: Double -> Double
foreign import ccall "rint" roundDouble :: Double -> Double
foreign import prim "minihs_nextChar" nextChar :: Ptr -> Ptr
foreign import prim "minihs_peekChar" peekChar :: Ptr -> Char

-- A string literal is an array of code points that ends in -1.
unpack :: Ptr -> String
unpack text = case peekChar text of
  !c -> if ord c < 0 then [] else c : unpack (nextChar text)

-- Functions and small types

data Bool = False | True deriving (Eq, Ord, Show, Enum, Bounded)
data Ordering = LT | EQ | GT deriving (Eq, Ord, Show, Enum, Bounded)
data Maybe a = Nothing | Just a deriving (Eq, Ord, Show)
data Either a b = Left a | Right b deriving (Eq, Ord, Show)
type String = [Char]

id x = x
const x _ = x
flip f x y = f y x
f . g = \x -> f (g x)
f $ x = f x
f $! !x = f x
seq !_ b = b
on f g x y = f (g x) (g y)
until done f x = if done x then x else until done f (f x)
otherwise = True
not a = if a then False else True
a && b = if a then b else False
a || b = if a then True else b
fst (a, _) = a
snd (_, b) = b
curry f a b = f (a, b)
uncurry f pair = f (fst pair) (snd pair)
maybe none _ Nothing = none
maybe _ f (Just x) = f x
fromMaybe none = maybe none id
isJust m = maybe False (const True) m
isNothing m = not (isJust m)
fromJust (Just x) = x
either f _ (Left a) = f a
either _ g (Right b) = g b

-- Comparison

class Eq a where
  (==), (/=) :: a -> a -> Bool
  a == b = not (a /= b)
  a /= b = not (a == b)

class Eq a => Ord a where
  compare :: a -> a -> Ordering
  (<), (<=), (>), (>=) :: a -> a -> Bool
  compare a b = if a == b then EQ else if a <= b then LT else GT
  a < b = case compare a b of { LT -> True; _ -> False }
  a <= b = case compare a b of { GT -> False; _ -> True }
  a > b = b < a
  a >= b = b <= a

max, min :: Ord a => a -> a -> a
max a b = if a <= b then b else a
min a b = if a <= b then a else b
comparing f a b = compare (f a) (f b)

class Semigroup a where (<>) :: a -> a -> a
instance Semigroup [a] where (<>) = (++)
instance Semigroup Ordering where
  EQ <> later = later
  first <> _ = first

instance Eq Int where (==) = eqInt
instance Eq Double where (==) = eqDouble
instance Eq Char where a == b = ord a == ord b
instance Eq () where () == () = True
instance (Eq a, Eq b) => Eq (a, b) where (a, b) == (c, d) = a == c && b == d
instance (Eq a, Eq b, Eq c) => Eq (a, b, c) where (a, b, c) == (d, e, f) = a == d && b == e && c == f
instance Eq a => Eq [a] where
  (x : xs) == (y : ys) = x == y && xs == ys
  xs == ys = null xs && null ys

instance Ord Int where { (<) = ltInt; (<=) = leInt }
instance Ord Double where { (<) = ltDouble; (<=) = leDouble }
instance Ord Char where a <= b = ord a <= ord b
instance Ord () where compare () () = EQ
instance (Ord a, Ord b) => Ord (a, b) where compare (a, b) (c, d) = compare a c <> compare b d
instance (Ord a, Ord b, Ord c) => Ord (a, b, c) where compare (a, b, c) (d, e, f) = compare (a, (b, c)) (d, (e, f))
instance Ord a => Ord [a] where
  compare (x : xs) (y : ys) = compare x y <> compare xs ys
  compare xs ys = compare (null ys) (null xs)

-- Numbers. There is no Integer, so a literal starts as an Int or a Double.

class Num a where
  (+), (-), (*) :: a -> a -> a
  negate, abs, signum :: a -> a
  fromInteger :: Int -> a
  a - b = a + negate b
  negate a = 0 - a

class Num a => Fractional a where
  (/) :: a -> a -> a
  fromDouble :: Double -> a

instance Num Int where
  (+) = addInt
  (-) = subInt
  (*) = mulInt
  abs n = if n < 0 then negate n else n
  signum n = if n < 0 then -1 else min n 1
  fromInteger n = n

instance Num Double where
  (+) = addDouble
  (-) = subDouble
  (*) = mulDouble
  negate = negateDouble
  abs = absDouble
  signum x = if x < 0 then -1 else if x > 0 then 1 else x
  fromInteger = intToDouble

instance Fractional Double where
  (/) = divDouble
  fromDouble x = x

quot, rem, div, mod, gcd, shiftL, shiftR :: Int -> Int -> Int
quot a b | b == 0 = throw DivideByZero | b == -1 && a == minBound = throw Overflow | otherwise = quotInt a b
rem a b | b == 0 = throw DivideByZero | b == -1 = 0 | otherwise = remInt a b
div a b = if rem a b /= 0 && xor a b < 0 then quot a b - 1 else quot a b
mod a b = case rem a b of !r -> if r /= 0 && xor r b < 0 then r + b else r
gcd a b = if b == 0 then abs a else gcd b (rem a b)
shiftL a n = if n > 63 then 0 else shlInt a n
shiftR a n = shrInt a (min n 63)
divMod a b = (div a b, mod a b)
quotRem a b = (quot a b, rem a b)
even n = n .&. 1 == 0
odd n = n .&. 1 == 1
lcm a b = if a == 0 || b == 0 then 0 else abs (quot a (gcd a b) * b)
subtract a b = b - a
fromIntegral n = fromInteger n
floor x = truncate (floorDouble x)
ceiling x = negate (floor (negate x))
round x = truncate (roundDouble x)

pi :: Double
pi = 3.141592653589793

(^) :: Num a => a -> Int -> a
x ^ n | n < 0 = error "Negative exponent" | n == 0 = 1 | otherwise = power x n
  where
    power y k | even k = power (y * y) (quot k 2) | k == 1 = y | otherwise = times (y * y) (quot k 2) y
    times y k z | even k = times (y * y) (quot k 2) z | k == 1 = y * z | otherwise = times (y * y) (quot k 2) (y * z)

class Bounded a where minBound, maxBound :: a
instance Bounded Int where { minBound = -9223372036854775808; maxBound = 9223372036854775807 }

class Enum a where
  toEnum :: Int -> a
  fromEnum :: a -> Int
  enumFrom :: a -> [a]
  enumFromTo, enumFromThen :: a -> a -> [a]
  enumFromThenTo :: a -> a -> a -> [a]
  enumFrom a = map toEnum [fromEnum a ..]
  enumFromTo a z = map toEnum [fromEnum a .. fromEnum z]
  enumFromThen a b = map toEnum [fromEnum a, fromEnum b ..]
  enumFromThenTo a b z = map toEnum [fromEnum a, fromEnum b .. fromEnum z]

succ, pred :: Enum a => a -> a
succ a = toEnum (fromEnum a + 1)
pred a = toEnum (fromEnum a - 1)

instance Enum Char where { toEnum = chr; fromEnum = ord }
instance Enum Double where
  toEnum = intToDouble
  fromEnum = truncate
  enumFrom a = [a + intToDouble k | k <- [0 ..]]
  enumFromThen a b = [a + intToDouble k * (b - a) | k <- [0 ..]]
  enumFromTo a z = takeWhile (<= z + 0.5) [a ..]
  enumFromThenTo a b z = takeWhile (if b >= a then (<= z + (b - a) / 2) else (>= z + (b - a) / 2)) [a, b ..]
instance Enum Int where
  toEnum n = n
  fromEnum n = n
  enumFrom a = [a .. maxBound]
  enumFromTo a z | a < z = a : [a + 1 .. z] | a == z = [a] | otherwise = []
  enumFromThen a b = [a, b .. if b < a then minBound else maxBound]
  enumFromThenTo a b z = if beyond a then [] else from a
    where
      beyond n = if b < a then n < z else n > z
      from n = n : if beyond (n + b - a) || (n + b - a < n) /= (b < a) then [] else from (n + b - a)
